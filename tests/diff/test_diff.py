import os
import shutil

import pytest
from kit import PROMPT, Project, record, sha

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


def test_a_collapse_is_green_alone_and_red_against_the_base(branch):
    remeasure(branch, "000")
    branch.run("check")
    output = branch.run("check", "--base", "main", code=1)
    assert all(
        words in output for words in ("b 3/3 -> 0/3", "SUSPECT", "rategate waive b --axis precision", "FAIL: diff")
    )
    recall, precision = branch.json("diff", "--base", "main", code=1)["comparisons"]
    assert (recall["axis"], recall["p_value"], recall["regressed"]) == ("recall", 1, False)
    assert (precision["p_value"], precision["regressed"]) == (pytest.approx(0.05), True)
    assert "no regression detected, but 1 cell SUSPECT" in branch.run("diff", "--base", "main", "--alpha", "0.01")


def test_markdown_leads_with_the_verdict(branch):
    remeasure(branch, "000")
    blocks = branch.run("diff", "--base", "main", "--md", code=1).split("\n\n")
    assert blocks[0] == "## FAIL: precision regression"
    assert blocks[2].startswith("| detector | recall | precision |")
    assert blocks[3].splitlines()[2] == "| b | rev | precision | 3/3 | 0/3 | SUSPECT |"


def test_one_flaky_roll_passes_and_rising_errors_are_listed(branch):
    remeasure(branch, "110e")
    output = branch.run("check", "--base", "main")
    assert "no regression detected" in output
    assert "errors rose from 0 to 1" in output


def test_a_waiver_accepts_one_drop_only(branch):
    remeasure(branch, "0" * 5 + "1" * 5)
    branch.edit("precision", "b", waiver=ACCEPT)
    assert "1 left out (waived)" in branch.run("diff", "--base", "main")
    branch.commit()
    branch.prompt("Catch even more.\n")
    remeasure(branch, "0" * 10, "three")
    branch.edit("precision", "b", waiver=ACCEPT)
    assert "repeats the base's reason" in branch.run("diff", "--base", "HEAD", code=1)
    branch.edit("precision", "b", waiver={"regression_ok": True, "reason": "again", "expires": "2020-01-01"})
    branch.run("diff", "--base", "HEAD", code=1)


def test_a_stale_record_is_no_pass_and_nor_is_deleting_it(branch):
    assert "now STALE" in branch.run("diff", "--base", "main", code=1)
    branch.records("recall")
    branch.records("precision")
    branch.run("check")
    assert len(branch.json("diff", "--base", "main", code=1)["lost"]) == 4


def test_turning_the_detector_deterministic_is_lost_coverage(branch):
    branch.write("detectors/rev/detector.json", {})
    branch.records("recall")
    branch.records("precision")
    assert "lost coverage of 4 pairs" in branch.run("check", "--base", "main", code=1)


def test_a_pair_that_only_errored_is_lost_until_it_is_skipped(branch):
    branch.records("recall")
    branch.records("precision")
    branch.measure("two", a_vuln="111", a_safe="111", b_vuln="eee", b_safe="eee")
    assert "every roll under the current hashes errored" in branch.run("check", "--base", "main", code=1)
    branch.detector(skip={"b": "the filter blocks it"})
    output = branch.run("check", "--base", "main", "--require-measured")
    assert "SKIPPED     b                          rev: the filter blocks it" in output
    assert "(b): skipped: the filter blocks it" in output


def test_becoming_transcribed_is_lost_coverage(branch):
    branch.measure("two", a_vuln="111", b_vuln="111", a_safe="111")
    branch.records("precision", branch.stored("precision")[0], record(cell="b", measured_against=sha("Catch more.\n")))
    [lost] = branch.json("diff", "--base", "main", code=1)["lost"]
    assert (lost["cell_id"], "now transcribed" in lost["reason"]) == ("b", True)


def test_deleting_bad_rolls_is_lost_coverage(project):
    project.measure("bad", a_safe="000")
    [bad] = project.evidence()
    project.measure("good", a_safe="111")
    project.commit()
    bad.unlink()
    project.run("rebuild")
    assert "rolls are gone" in project.run("check", "--base", "main", code=1)
    project.edit("precision", "a", waiver=ACCEPT)
    assert "accepted: rev precision (a): some of its current rolls are gone" in project.run("check", "--base", "main")


def test_replacing_only_the_hash_is_a_restamp(project):
    project.records("precision", record(measured_when="2026-01-01"))
    project.commit()
    project.prompt("new")
    project.edit("precision", "a", measured_against=sha("new"))
    project.run("diff", "--base", "main", code=1)
    project.edit("precision", "a", measured_when=None)
    project.run("check")
    assert project.json("diff", "--base", "main", code=1)["restamped"][0]["cell_id"] == "a"
    project.edit("precision", "a", measured_when="2027-01-01")
    project.run("diff", "--base", "main")


def test_replacing_the_hash_in_the_evidence_too_is_a_restamp(project):
    project.script("print('[]')")
    project.run("roll", "--cell", "a")
    project.commit()
    project.prompt("new")
    [path] = project.evidence()
    path.write_text(path.read_text().replace(sha(PROMPT), sha("new")))
    project.run("rebuild")
    assert "2 re-stamped records" in project.run("check", "--base", "main", code=1)


def test_new_rolls_under_an_old_runs_name_are_not_the_same_rolls(branch):
    shutil.rmtree(branch.domain / "rolls")
    remeasure(branch, "000", run="one")
    assert "precision regression" in branch.run("diff", "--base", "main", code=1)


def test_a_teammates_later_record_is_not_lost(project):
    project.commit()
    project.git("branch", "mine")
    project.measure("theirs", a_safe="111")
    project.commit()
    project.git("switch", "mine")
    assert project.json("diff", "--base", "main")["lost"] == []


def test_removed_cells_and_narrowed_routing_are_listed(branch):
    shutil.rmtree(branch.domain / "corpus/a")
    branch.detector(covers=["S1"])
    branch.records("recall")
    branch.records("precision")
    output = branch.run("diff", "--base", "main")
    assert "(a): the cell was removed" in output
    assert "(b): routing was narrowed" in output


def test_the_same_rolls_are_left_out(branch):
    branch.prompt(PROMPT)
    os.utime(branch.domain / "detectors/rev/p.txt", (1e9, 1e9))  # git would like to note this in its index
    before = branch.files()
    assert "2 left out (same rolls)" in branch.run("diff", "--base", "main")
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
    assert "a 3/3 -> 0/3" in project.run("diff", "--base", "main", code=1)


def test_bad_bases(branch, tmp_path):
    assert "git fetch" in branch.run("diff", "--base", "nope", code=1)
    assert "FAIL: diff" in branch.run("check", "--base", "", code=1)
    assert "unknown ref" in branch.run("diff", f"--base=--output={tmp_path / 'written'}", code=1)
    assert not (tmp_path / "written").exists()
    branch.git("clone", "--depth", "1", branch.root.as_uri(), str(tmp_path / "shallow"))
    assert "--unshallow" in branch.run("diff", "--base", "HEAD", cwd=tmp_path / "shallow", code=1)
    Project.standard(branch.root, "new")
    assert "no such domain" in branch.run("diff", "--base", "main", "--domain", "new")


def test_two_detectors(project):
    project.detector("next")
    project.prompt(PROMPT, "next")
    assert "no validated cell in common" in project.run("diff", "--detectors", "rev", "next", code=1)
    project.records("precision", record(), record(cell="b"), record(detector="next", catches=0))
    [comparison] = project.json("diff", "--detectors", "rev", "next", code=1)["comparisons"]
    assert (comparison["detector"], len(comparison["cells"])) == ("next", 1)
    project.run("diff", "--detectors", "next", "rev")
    project.run("diff", "--detectors", "rev", "nope", code=2)
    project.run("diff", "--detectors", "rev", "rev", code=2)


def test_replacing_the_hash_of_imported_rolls_is_a_restamp(branch):
    [path] = branch.evidence()
    path.write_text(path.read_text().replace(sha(PROMPT), sha("Catch more.\n")))
    branch.run("rebuild")
    assert "4 re-stamped records" in branch.run("check", "--base", "main", code=1)


def test_bad_rolls_among_errors_are_not_only_errors(branch):
    branch.records("precision")
    remeasure(branch, "00e")
    assert "lost coverage of 1 pair" in branch.run("diff", "--base", "main", code=1)


def test_a_removed_domain_is_named(project):
    other = Project.standard(project.root, "other")
    project.commit()
    shutil.rmtree(other.domain)
    assert "the domain other was removed" in project.run("check", "--base", "main")
