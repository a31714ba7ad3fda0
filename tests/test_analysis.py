"""`rategate.load` and its typed frames."""

import pandas as pd
import pytest
from kit import record

import rategate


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
