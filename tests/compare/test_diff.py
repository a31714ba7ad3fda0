import os
import shutil

import pytest
from kit import PROMPT, Project, record, sha
from use_cases import listed, words_of

import rategate
from rategate import notebook
from rategate.compare.results import Result

ACCEPT = {"regression_ok": True, "reason": "worth it"}


@pytest.fixture
def branch(project):
    """Measured on main, now on a branch with an edited prompt."""
    project.measure("one", a_vuln="100", b_vuln="111", a_safe="111", b_safe="111")
    project.commit()
    project.git("switch", "-c", "edit")
    project.prompt("Catch more.\n")
    return project


def remeasure(project, b_safe, run="two"):
    project.measure(run, a_vuln="111", b_vuln="111", a_safe="111", b_safe=b_safe)


def reasons(entries):
    return {entry["cell_id"]: entry["reason"] for entry in entries}


def test_a_collapse_is_green_alone_and_red_against_the_base(branch):
    remeasure(branch, "000")
    assert branch.check().passed
    assert all(words in branch.why_red("main") for words in ("b 3/3 -> 0/3", "rategate waive b --axis precision"))
    recall, precision = branch.diff().comparisons
    assert recall.axis == "recall"
    assert recall.p_value == 1
    assert not recall.regressed
    assert precision.p_value == pytest.approx(0.05)
    assert precision.regressed
    lenient = branch.diff(alpha=0.01)
    assert lenient.passed
    assert lenient.headline == "no regression detected, but 1 cell SUSPECT"


def test_one_flaky_roll_passes_and_rising_errors_are_listed(branch):
    remeasure(branch, "110e")
    found = branch.diff()
    worst = found.changes[0]
    assert branch.check("main").passed
    assert found.headline == "no regression detected"
    assert worst.before.errors == 0
    assert worst.after.errors == 1


def test_a_waiver_accepts_one_drop_only(branch):
    remeasure(branch, "0" * 5 + "1" * 5)
    branch.edit("precision", "b", waiver=ACCEPT)
    assert branch.diff().passed
    assert branch.diff().changes[0].left_out == "waived"
    branch.commit()
    branch.prompt("Catch even more.\n")
    remeasure(branch, "0" * 10, "three")
    branch.edit("precision", "b", waiver=ACCEPT)
    assert "repeats the base's reason" in branch.why_red("HEAD")
    branch.edit("precision", "b", waiver={"regression_ok": True, "reason": "again", "expires": "2020-01-01"})
    assert not branch.diff("HEAD").passed


def test_a_stale_record_is_no_pass_and_nor_is_deleting_it(branch):
    assert "now STALE" in words_of(branch.diff().causes)
    branch.records("recall")
    branch.records("precision")
    assert branch.check().passed
    assert not branch.diff().passed
    assert len(listed(branch.diff(), "lost")) == 4


def test_turning_the_detector_deterministic_is_lost_coverage(branch):
    branch.write("detectors/rev/detector.json", {})
    branch.records("recall")
    branch.records("precision")
    assert not branch.diff().passed
    assert branch.diff().headline == "lost coverage of 4 pairs"


def test_a_pair_that_only_errored_is_lost_until_it_is_skipped(branch):
    branch.records("recall")
    branch.records("precision")
    branch.measure("two", a_vuln="111", a_safe="111", b_vuln="eee", b_safe="eee")
    assert "every roll under the current hashes errored" in branch.why_red("main")
    branch.detector(skip={"b": "the filter blocks it"})
    found = branch.check("main", require_measured=True)
    assert found.passed
    assert reasons(listed(found.diff, "dropped")) == {"b": "skipped: the filter blocks it"}


def test_becoming_transcribed_is_lost_coverage(branch):
    branch.measure("two", a_vuln="111", b_vuln="111", a_safe="111")
    branch.records("precision", branch.stored("precision")[0], record(cell="b", measured_against=sha("Catch more.\n")))
    found = branch.diff()
    assert not found.passed
    assert reasons(listed(found, "lost")) == {"b": "it was imported and is now transcribed"}


def test_deleting_bad_rolls_is_lost_coverage(project):
    project.measure("bad", a_safe="000")
    [bad] = project.evidence()
    project.measure("good", a_safe="111")
    project.commit()
    bad.unlink()
    project.rebuild()
    assert "rolls are gone" in project.why_red("main")
    project.edit("precision", "a", waiver=ACCEPT)
    found = project.diff()
    assert found.passed
    assert reasons(listed(found, "accepted")) == {"a": "some of its current rolls are gone or edited: worth it"}


def test_replacing_only_the_hash_is_a_restamp(project):
    project.records("precision", record(measured_when="2026-01-01"))
    project.commit()
    project.prompt("new")
    project.edit("precision", "a", measured_against=sha("new"))
    assert not project.diff().passed
    project.edit("precision", "a", measured_when=None)
    assert project.check().passed
    assert not project.diff().passed
    assert list(reasons(listed(project.diff(), "restamped"))) == ["a"]
    project.edit("precision", "a", measured_when="2027-01-01")
    assert project.diff().passed


def test_replacing_the_hash_in_the_evidence_too_is_a_restamp(project):
    project.script("print('[]')")
    project.roll("a")
    project.commit()
    project.prompt("new")
    [path] = project.evidence()
    path.write_text(path.read_text().replace(sha(PROMPT), sha("new")))
    project.rebuild()
    assert not project.diff().passed
    assert project.diff().headline == "2 re-stamped records"


def test_new_rolls_under_an_old_runs_name_are_not_the_same_rolls(branch):
    shutil.rmtree(branch.domain / "rolls")
    remeasure(branch, "000", run="one")
    assert "precision regression" in branch.why_red("main")


def test_a_teammates_later_record_is_not_lost(project):
    project.commit()
    project.git("branch", "mine")
    project.measure("theirs", a_safe="111")
    project.commit()
    project.git("switch", "mine")
    assert project.diff().passed
    assert listed(project.diff(), "lost") == []


def test_removed_cells_and_narrowed_routing_are_listed(branch):
    shutil.rmtree(branch.domain / "corpus/a")
    branch.detector(covers=["S1"])
    branch.records("recall")
    branch.records("precision")
    found = branch.diff()
    assert found.passed
    assert reasons(listed(found, "dropped")) == {"a": "the cell was removed", "b": "routing was narrowed"}


def test_the_same_rolls_are_left_out(branch):
    branch.prompt(PROMPT)
    os.utime(branch.domain / "detectors/rev/p.txt", (1e9, 1e9))  # git would like to note this in its index
    before = branch.files()
    assert branch.diff().passed
    assert [cell.left_out for one in branch.diff().comparisons for cell in one.cells] == ["same rolls"] * 4
    assert branch.files() == before


def test_the_base_is_read_whole_from_a_subfolder_with_a_linked_prompt(tmp_path):
    top, project = Project(tmp_path / "top"), Project.standard(tmp_path / "top" / "evals")
    (top.root / "app.txt").write_text(PROMPT)
    (top.root / "link.txt").symlink_to("app.txt")
    (top.root / ".gitattributes").write_text("* export-ignore\n")
    project.detector(prompt="../../../../../link.txt")
    project.records("precision", record())
    top.commit()
    (top.root / "app.txt").write_text("new")
    project.cell("untracked")
    project.records("precision", record(catches=0, measured_against=sha("new")))
    assert "a 3/3 -> 0/3" in project.why_red("main")


def test_bad_bases(branch, tmp_path):
    assert "git fetch" in words_of(branch.diff("nope").causes)
    assert not branch.diff("").passed
    assert "unknown ref" in words_of(branch.diff(f"--output={tmp_path / 'written'}").causes)
    assert not (tmp_path / "written").exists()
    branch.git("clone", "--depth", "1", branch.root.as_uri(), str(tmp_path / "shallow"))
    assert "--unshallow" in Project(tmp_path / "shallow").why_red("HEAD")
    found = Project.standard(branch.root, "new").diff()
    assert found.passed
    assert "no such domain" in found.notes[0]


def test_replacing_the_hash_of_imported_rolls_is_a_restamp(branch):
    [path] = branch.evidence()
    path.write_text(path.read_text().replace(sha(PROMPT), sha("Catch more.\n")))
    branch.rebuild()
    assert not branch.diff().passed
    assert branch.diff().headline == "4 re-stamped records"


def test_bad_rolls_among_errors_are_not_only_errors(branch):
    branch.records("precision")
    remeasure(branch, "00e")
    assert not branch.diff().passed
    assert branch.diff().headline == "lost coverage of 1 pair"


def test_a_removed_domain_is_named(project):
    other = Project.standard(project.root, "other")
    project.commit()
    shutil.rmtree(other.domain)
    found = project.diff()
    assert found.passed
    assert found.headline == "nothing to compare, but 1 domain removed"
    assert "the domain other was removed" in found.notes[0]


def test_a_new_test_reaches_every_output_from_its_one_function(branch, monkeypatch):
    """The recipe of docs/architecture.md."""

    def slower(diff, before):
        pairs = [change.pair for change in diff.cells]
        yield Result("speed", "failed", pairs, "it got slower", "hurry", "too slow", data={"speed": [len(pairs)]})

    remeasure(branch, "111")
    monkeypatch.setattr("rategate.compare.diff.TESTS", [slower])
    junit = branch.root.parent / "junit.xml"
    told = [branch.run("check", "--base", "main", "--junit", junit, code=1), junit.read_text()]
    told += [branch.run("diff", "--base", "main", "--md", code=1)]
    told += [notebook.verdict(rategate.load(branch.root, base="main").check).markup]
    assert all("it got slower" in output for output in told)
    found = branch.json("diff", "--base", "main", code=1)
    assert found["verdict"] == "too slow"
    assert found["speed"] == [4]
