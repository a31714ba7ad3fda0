"""`overrule`, `waive`, `skip` and `prune`."""

import json
import shutil

import pytest
from kit import record
from mock_server import completion

from rategate.edit.prune import prune
from rategate.storage.tree import Tree


def bad_rolls(project, cell):
    [pair] = project.json("show", cell, "--axis", "precision")["pairs"]
    return [roll["id"] for roll in pair["rolls"] if roll["outcome"] == "bad"]


def waive(project, kind, reason, *more, code=0):
    return project.run("waive", "a", "b", "--axis", "precision", kind, "--reason", reason, *more, code=code)


def test_an_overruling_is_counted_in_every_output(red, tmp_path):
    for roll in bad_rolls(red, "a") + bad_rolls(red, "b"):
        red.run("overrule", roll[:12], "--as", "clear", "--reason", "it is about another line")
    assert [(found["catches"], found["overruled"]) for found in red.stored("precision")] == [(3, 3)] * 2
    output = red.run("check", "--base", "main", "--junit", tmp_path / "j.xml")
    assert all(words in output for words in ("3 overruled", "but 6 new overrulings", "as clear: it is about another"))
    assert "3 overruled" in (tmp_path / "j.xml").read_text()
    assert "overruled: 6 rolls" in red.run("ledger", "--md")
    assert red.judge()[1]["rate_validated"][0]["overruled"] == 3
    red.commit()
    assert red.json("diff", "--base", "main")["overrulings"] == []


def test_deleting_the_file_undoes_it_and_the_record_cannot_hide_it(red):
    red.run("overrule", bad_rolls(red, "a")[0], "--as", "clear", "--reason", "why")
    red.edit("precision", "a", overruled=0)
    assert red.statuses()[0] == "EVIDENCE_MISMATCH"
    shutil.rmtree(red.domain / "overrulings")
    red.run("rebuild")
    assert (red.counts("precision")["a"], "overruled" in red.stored("precision")[0]) == ((0, 3), False)


def test_what_cannot_be_overruled(project):
    project.measure("one", a_safe="1" * 20 + "e")
    ids = [roll["id"] for roll in project.rolls()]
    shared_start = max("0123456789abcdef", key=[name[0] for name in ids].count)
    for roll, code, words in ((ids[-1], 1, "is an error"), ("zz", 2, "no stored roll"), (shared_start, 2, "could be")):
        assert words in project.run("overrule", roll, "--as", "clear", "--reason", "why", code=code)
    assert not (project.domain / "overrulings").exists()
    project.write("overrulings/x.json", {"roll": ids[-1], "as": "clear", "reason": "by hand"})
    project.write("overrulings/y.json", {"roll": "nope", "as": "clear", "reason": "by hand"})
    output = project.run("check")
    assert ("y.json overrules no stored roll" in output, "x.json" in output) == (True, False)


def test_a_second_waiver_keeps_the_first_and_does_not_renew_it(red):
    waive(red, "--regression", "meant")
    red.commit()
    red.run("roll", "--k", "4")
    waive(red, "--below-floor", "known", "--expires", "2999-01-01")
    waiver = red.stored("precision")[0]["waiver"]
    assert (waiver["reason"], waiver["regression_ok"], waiver["below_floor_ok"]) == ("known / meant", True, True)
    assert red.json("diff", "--base", "main")["comparisons"][1]["cells"][0]["left_out"] is None
    red.prompt("Another.\n")
    red.run("roll")
    assert red.stored("precision")[0]["waiver"] == {"reason": "known", "below_floor_ok": True, "expires": "2999-01-01"}


def test_a_low_rate_names_the_command_that_accepts_it(project):
    project.records("precision", record(catches=0))
    project.paste(project.run("check", "--strict-floor", code=1), "waive")
    project.run("check", "--strict-floor")


def test_a_waiver_that_cannot_be_given_writes_nothing(project):
    project.records("precision", record())
    before = project.files()
    assert "b has no precision record" in waive(project, "--regression", "why", code=1)
    assert "has passed" in waive(project, "--regression", "why", "--expires", "2020-01-01", code=2)
    waive(project, "--regression", " ", code=2)
    assert project.files() == before


def test_a_pair_that_cannot_be_measured_is_skipped_with_the_suggested_command(chat, server):
    chat.run("roll")
    chat.commit()
    chat.prompt("Another.\n")
    server.answer = lambda text: completion("" if text.endswith("b\n") else '["runQuery"]' if "raw" in text else "[]")
    chat.paste(chat.run("roll", code=1), "skip")
    assert "2 pairs no longer measured" in chat.run("check", "--base", "main", "--require-measured")


@pytest.mark.parametrize("gone", ["corpus/b", "detectors/rev"])
def test_an_orphaned_record_names_the_command_that_drops_it(project, gone):
    project.write("detectors/lint/detector.json", {})
    project.measure("one", b_safe="111")
    shutil.rmtree(project.domain / gone)
    project.paste(project.run("check", code=1), "rebuild")
    project.run("check")


@pytest.mark.parametrize("fields", [{"catches": 9}, {"k": 1, "catches": 1}, {"metric": "x"}])
def test_a_bad_count_with_evidence_suggests_rebuild(project, fields):
    project.measure("one", a_safe="111")
    project.edit("precision", "a", **fields)
    project.paste(project.run("check", code=1), "rebuild")
    project.run("check")


def test_prune_deletes_only_what_backs_nothing_and_git_holds(red):
    def pruned(base=None, dry_run=True):
        return prune(Tree(red.root), "sec", base, dry_run, print)

    [old] = red.git("ls-files", "domains/sec/rolls").split()
    assert (pruned().deleted, pruned("main").deleted) == ([old], [])
    red.prompt("Not rolled, so the records are STALE.\n")
    red.commit()
    assert pruned().deleted == [old]
    red.git("update-index", "--assume-unchanged", old)
    line = json.loads((red.root / old).read_text().splitlines()[0]) | {"id": "only here"}
    with (red.root / old).open("a") as file:
        file.write(json.dumps(line) + "\n")
    assert (pruned().deleted, pruned().uncommitted) == ([], [old])
    red.git("update-index", "--no-assume-unchanged", old)
    red.git("restore", old)
    assert (pruned(dry_run=False).deleted, len(red.evidence())) == ([old], 1)
