"""`overrule`, `waive`, `skip` and `prune`."""

import json
import shutil
from datetime import date

import pytest
from kit import record
from mock_server import completion
from use_cases import listed, refused

from rategate.cli.overrule import overrule
from rategate.cli.prune import prune
from rategate.cli.show import show
from rategate.gate.tree import Tree


def bad_rolls(project, cell):
    [shown] = show(Tree(project.root), ["sec"], cell, None, "precision", None)
    [story] = shown.account.stories
    return [judged.roll.id for judged in story.rolls if judged.outcome.kind == "bad"]


def clear(project, roll, reason="why"):
    return overrule(Tree(project.root), ["sec"], [roll], "clear", reason)


def test_an_overruling_is_counted_in_every_output(red, tmp_path):
    for roll in bad_rolls(red, "a") + bad_rolls(red, "b"):
        clear(red, roll[:12], "it is about another line")
    assert [(found["catches"], found["overruled"]) for found in red.stored("precision")] == [(3, 3)] * 2
    output = red.run("check", "--base", "main", "--junit", tmp_path / "j.xml")
    assert all(words in output for words in ("overruled: 6", "but 6 new overrulings", "as clear: it is about another"))
    assert "3 overruled" in (tmp_path / "j.xml").read_text()
    assert "overruled: 6 rolls" in red.run("ledger", "--md")
    assert red.judge()[1]["rate_validated"][0]["overruled"] == 3
    red.commit()
    assert listed(red.diff(), "overrulings") == []


def test_deleting_the_file_undoes_it_and_the_record_cannot_hide_it(red):
    clear(red, bad_rolls(red, "a")[0])
    red.edit("precision", "a", overruled=0)
    assert red.statuses()[0] == "EVIDENCE_MISMATCH"
    shutil.rmtree(red.domain / "overrulings")
    red.rebuild()
    assert (red.counts("precision")["a"], "overruled" in red.stored("precision")[0]) == ((0, 3), False)


def test_what_cannot_be_overruled(project):
    project.measure("one", a_safe="1" * 20 + "e")
    ids = [roll["id"] for roll in project.rolls()]
    shared_start = max("0123456789abcdef", key=[name[0] for name in ids].count)
    for roll, words in ((ids[-1], "is an error"), ("zz", "no stored roll"), (shared_start, "could be")):
        with refused(words, usage=roll not in ids):
            clear(project, roll)
    assert not (project.domain / "overrulings").exists()
    project.write("overrulings/x.json", {"roll": ids[-1], "as": "clear", "reason": "by hand"})
    project.write("overrulings/y.json", {"roll": "nope", "as": "clear", "reason": "by hand"})
    [warning] = project.head().precision.warnings
    assert "y.json overrules no stored roll" in warning


def test_a_second_waiver_keeps_the_first_and_does_not_renew_it(red):
    red.waive("a", "b", reason="meant", regression_ok=True)
    red.commit()
    red.roll(k=4)
    red.waive("a", "b", reason="known", below_floor_ok=True, expires=date(2999, 1, 1))
    waiver = red.stored("precision")[0]["waiver"]
    assert waiver["reason"] == "known / meant"
    assert waiver["regression_ok"]
    assert waiver["below_floor_ok"]
    assert red.diff().comparisons[1].cells[0].left_out is None
    red.prompt("Another.\n")
    red.roll()
    assert red.stored("precision")[0]["waiver"] == {"reason": "known", "below_floor_ok": True, "expires": "2999-01-01"}


def test_a_low_rate_names_the_command_that_accepts_it(project):
    project.records("precision", record(catches=0))
    project.paste(project.run("check", "--strict-floor", code=1), "waive")
    assert project.check(strict_floor=True).passed


def test_a_waiver_that_cannot_be_given_writes_nothing(project):
    project.records("precision", record())
    before = project.files()
    with refused("b has no precision record"):
        project.waive("a", "b", reason="why", regression_ok=True)
    with refused("has passed", usage=True):
        project.waive("a", reason="why", regression_ok=True, expires=date(2020, 1, 1))
    assert project.files() == before


def test_a_pair_that_cannot_be_measured_is_skipped_with_the_suggested_command(chat, server):
    chat.roll()
    chat.commit()
    chat.prompt("Another.\n")
    server.answer = lambda text: completion("" if text.endswith("b\n") else '["runQuery"]' if "raw" in text else "[]")
    chat.paste(chat.run("roll", code=1), "skip")
    found = chat.check("main", require_measured=True)
    assert (found.passed, "2 pairs no longer measured" in found.diff.headline) == (True, True)


@pytest.mark.parametrize("gone", ["corpus/b", "detectors/rev"])
def test_an_orphaned_record_names_the_command_that_drops_it(project, gone):
    project.write("detectors/lint/detector.json", {})
    project.measure("one", b_safe="111")
    shutil.rmtree(project.domain / gone)
    project.paste(project.run("check", code=1), "rebuild")
    assert project.check().passed


@pytest.mark.parametrize("fields", [{"catches": 9}, {"k": 1, "catches": 1}, {"metric": "x"}])
def test_a_bad_count_with_evidence_suggests_rebuild(project, fields):
    project.measure("one", a_safe="111")
    project.edit("precision", "a", **fields)
    project.paste(project.run("check", code=1), "rebuild")
    assert project.check().passed


def test_prune_deletes_only_what_backs_nothing_and_git_holds(red):
    def pruned(base=None, dry_run=True):
        return prune(Tree(red.root), "sec", base, dry_run)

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
