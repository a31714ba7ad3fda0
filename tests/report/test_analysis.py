"""`rategate.load` and its typed frames."""

import warnings

import pandas as pd
import pytest
from kit import Project, record, sha
from use_cases import refused

import rategate
from rategate.report.header import verdict


def types(frame, *columns):
    return [str(frame[column].dtype) for column in columns]


def test_records_are_numbers_and_what_is_not_measured_is_missing(project, capsys):
    project.measure("one", a_safe="110e", b_safe="e")
    project.records("recall", record("recall", measured_against="0" * 64), "junk")
    capsys.readouterr()
    records = rategate.load(project.root).records
    assert capsys.readouterr() == ("", "")
    assert list(records.status) == ["STALE", "MALFORMED", "UNMEASURED", "OK", "UNMEASURED"]
    assert list(records.rate.isna()) == [True, True, True, False, True]
    assert (records.rate.mean(), records.errors.sum(), records.k.sum()) == (pytest.approx(2 / 3), 2, 3)
    assert list(records["class"].dropna()) == ["S1", "S2", "S1", "S2"]


def test_rolls_say_their_outcome_and_whether_they_count(chat, server):
    chat.roll("a")
    chat.prompt("new")
    chat.measure("two", a_safe="10e")
    rolls = rategate.load(chat.root).rolls
    assert rolls.groupby("current").size().to_dict() == {False: 6, True: 3}
    assert sorted(rolls[rolls.current].outcome) == ["bad", "error", "good"]
    assert rolls.tokens_in.sum() == 60
    assert rolls.time.max() > pd.Timestamp("2020-01-01", tz="UTC")


def test_changes_and_the_ledger(project):
    project.records("precision", record(), record(cell="b"))
    project.commit()
    project.edit("precision", "a", catches=0)
    analysis = rategate.load(project.root, base="main")
    assert analysis.changes[["cell_id", "before", "after"]].to_numpy().tolist() == [["a", 1, 0], ["b", 1, 1]]
    assert list(analysis.ledger.columns) == list(project.json("ledger")["classes"][0])
    assert analysis.ledger.n_cells.sum() == 2


def test_empty_frames_have_their_columns_and_types(project):
    project.write("detectors/rev/detector.json", {})
    analysis = rategate.load(project.root)
    assert len(analysis.records) == len(analysis.rolls) == len(analysis.changes) == 0
    assert types(analysis.records, "k", "rate", "waived") == ["Int64", "Float64", "boolean"]
    assert types(analysis.rolls, "tokens_in", "seconds", "current") == ["Int64", "Float64", "boolean"]
    assert types(analysis.changes, "before", "after") == ["Float64", "Float64"]


def test_the_frames_lead_from_a_fall_to_its_answers(red):
    red.adapter(price={"input": 10**5, "output": 0})
    analysis = rategate.load(red.root, base="main")
    fell = analysis.changes.query("axis == 'precision'").iloc[0]
    assert (fell.before_catches, fell.before_k, fell.after_catches, fell.after_errors, fell.regressed) == (
        3,
        3,
        0,
        0,
        True,
    )
    roll = analysis.rolls.query("current and outcome == 'bad'").iloc[0]
    assert (roll.findings, roll.noise, roll.cost, roll["class"][0]) == (["style", "runQuery is unsafe"], 1, 1, "S")
    assert ("unsafe" in roll.answer, roll.prompt_sha256) == (True, sha("Flag everything.\n"))
    findings = analysis.findings[analysis.findings.roll_id == roll.id]
    assert (list(findings.raises), list(findings.kept)) == ([False, True], [True, True])
    assert (list(analysis.ledger.recall_rate), list(analysis.ledger.precision_rate)) == ([1, 1], [0, 0])


FAULTS = {
    "base": lambda project: None,
    "conflict": lambda project: project.write("recall/records.json", "<<<<<<< ours\n{}\n"),
    "line": lambda project: project.evidence()[0].write_text("oops\n" + project.evidence()[0].read_text()),
    "detector": lambda project: project.write("detectors/rev/detector.json", "{"),
    "cell": lambda project: project.write("corpus/a/canonical.json", "{"),
    "overruling": lambda project: project.write("overrulings/x.json", "{"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_told_once_and_first_and_load_hides_none(chat, fault):
    chat.roll()
    chat.commit()
    FAULTS[fault](chat)
    base = "nowhere" if fault == "base" else "main"
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        analysis = rategate.load(chat.root, base=base)
        assert len(analysis.rolls) == (0 if fault == "line" else 12)
    [problem] = analysis.problems.itertuples()
    assert (len(warned), analysis.passed, repr(analysis)[:3]) == (1, False, "RED")
    assert "UNMEASURED" not in set(analysis.records.status)
    output = chat.run("check", "--base", base, "--require-measured", code=1)
    assert (output.count(problem.message), output.count("Fix:") + output.count("fix:")) == (1, 1)
    told = {one["message"] for gate in chat.json("check", "--base", base, code=1)["gates"] for one in gate["failures"]}
    assert told == {f"{problem.message}. Fix: {problem.fix}"}
    assert verdict(analysis.check).markup.count("Fix:") == 1


def test_with_no_domain_named_the_verdict_is_that_of_all(project):
    Project.standard(project.root, "zoo").records("precision", record(k=1, catches=1))
    everything, one = rategate.load(project.root), rategate.load(project.root, "sec")
    assert (everything.passed, list(everything.problems.domain), repr(one)[:5]) == (False, ["zoo"], "GREEN")


@pytest.mark.parametrize("wrong", ["domains", "domains/sec", "..", "../typo"])
def test_a_wrong_root_names_the_right_one(project, wrong):
    with refused(f"give root={str(project.root)!r}") as caught:
        rategate.load(project.root / wrong)
    assert "init" not in caught.value.fix
