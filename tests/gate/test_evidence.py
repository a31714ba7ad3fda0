"""The gate's evidence check, and `rebuild`."""

import json
import random

import pytest
from kit import FILES, record
from msgspec.structs import replace

from rategate.gate.tally import count


@pytest.fixture
def measured(project):
    project.measure("one", a_safe="001", b_safe="111e")
    return project


@pytest.mark.parametrize(
    "tamper",
    [
        lambda project: project.edit("precision", "a", catches=3),
        lambda project: project.records("precision", project.stored("precision")[1]),
        lambda project: project.records("precision", record(), project.stored("precision")[1]),
    ],
    ids=["count edited", "record deleted", "made transcribed"],
)
def test_a_record_must_match_its_evidence(measured, tamper):
    original = measured.stored("precision")
    tamper(measured)
    [verdict] = measured.head().precision.failing
    assert verdict.pair.cell_id == "a"
    assert verdict.status == "EVIDENCE_MISMATCH"
    assert verdict.fix == "run `rategate rebuild`"
    measured.rebuild()
    assert measured.stored("precision") == original


def test_errors_stand_next_to_the_rate(measured):
    assert measured.counts("precision")["b"] == (3, 3)
    assert "imported, 1 error" in measured.run("gate")


@pytest.mark.parametrize(
    ("tail", "code", "words"),
    [
        (b'{"id": "x', 0, "line 8, which is torn"),
        (b'{"id": "x\n', 1, "line 8 is not a roll"),
        (b"{}", 1, "line 8 is not a roll"),
        (b"\r\n\n", 0, "green"),
    ],
)
def test_only_a_torn_last_line_is_forgiven(measured, tail, code, words):
    [path] = measured.evidence()
    path.write_bytes(path.read_bytes() + tail)
    assert words in measured.run("check", code=code)
    measured.run("rebuild", code=code)


def test_one_id_with_two_verdicts_fails(measured):
    first = measured.rolls()[0]
    measured.write("rolls/rev/z.jsonl", json.dumps(first | {"raised": not first["raised"]}) + "\n")
    assert "stored twice" in measured.why_red()


def test_rebuild_keeps_what_people_wrote(measured):
    waiver = {"below_floor_ok": True, "regression_ok": True, "reason": "known"}
    measured.edit("precision", "a", waiver=waiver, note="café \ud800", ticket=[1])
    measured.edit("precision", "b", waiver={"regression_ok": True, "reason": "once"})
    document = {"schema": "recall-records/v1", "_comment": "ours", "team": "x"}
    measured.write(FILES["precision"], document | {"records": [*measured.stored("precision"), record(cell="gone")]})
    measured.measure("two", a_safe="1")
    assert measured.stored("precision")[0]["waiver"] == waiver
    measured.prompt("another")
    measured.measure("three", a_safe="000", b_safe="111")
    stored = json.loads((measured.domain / FILES["precision"]).read_bytes())
    a, b, gone = stored.pop("records")
    assert a["waiver"] == {"below_floor_ok": True, "reason": "known"}
    assert a["note"] == "café \ud800"
    assert a["ticket"] == [1]
    assert "waiver" not in b
    assert gone == record(cell="gone")
    assert stored == document


def test_rebuild_joins_duplicates_and_reads_subfolders(measured):
    a, b = measured.stored("precision")
    measured.records("precision", a | {"note": "ours"}, a | {"note": "theirs"})
    [path] = measured.evidence()
    measured.write("rolls/rev/shard-1/run.jsonl", path.read_bytes())
    path.unlink()
    measured.rebuild()
    assert measured.stored("precision") == [a | {"note": "ours / theirs"}, b]


@pytest.mark.parametrize(("edit", "words"), [({"artifact": "x"}, "is not a roll"), ({"raised": False}, "stored twice")])
def test_a_fault_in_old_evidence_still_fails(measured, edit, words):
    first = measured.rolls()[0]
    measured.prompt("another")
    measured.measure("two", a_safe="111", b_safe="111")
    measured.write("rolls/rev/z.jsonl", json.dumps(first | edit) + "\n")
    assert words in measured.why_red()


@pytest.mark.parametrize("seed", range(5))
def test_where_a_line_lies_changes_no_count(project, seed):
    project.measure("one", a_safe="0110e1", a_vuln="1e10", b_safe="111", b_vuln="0001")
    [path] = project.evidence()

    def counted():
        return {pair: replace(tally, marks=[]) for pair, tally in count(project.head().domain).imported.items()}

    before = counted()
    lines = path.read_bytes().splitlines(keepends=True)
    random.Random(seed).shuffle(lines)
    path.write_bytes(b"".join(lines[:10]))
    path.with_name("more.jsonl").write_bytes(b"".join(lines[7:]))
    assert counted() == before
    assert project.check().passed
