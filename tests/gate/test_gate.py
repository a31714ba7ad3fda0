import json
import shutil
import subprocess
import sys
from datetime import date, timedelta

import pytest
from kit import CHECKOUT, FILES, PROMPT, record, sha
from mock_server import completion

import rategate

WAIVER = {"below_floor_ok": True, "reason": "known"}


@pytest.mark.parametrize(
    ("fields", "status", "code", "words"),
    [
        ({}, "OK", 0, ""),
        ({"catches": 2}, "OK", 0, ""),
        ({"measured_against": sha(PROMPT).upper()}, "OK", 0, ""),
        ({"catches": 1}, "BELOW_FLOOR", 0, "2/3"),
        ({"catches": 666, "k": 1000}, "BELOW_FLOOR", 0, "2/3"),
        ({"catches": 4}, "MALFORMED", 1, "`catches`"),
        ({"catches": -1}, "MALFORMED", 1, "`catches`"),
        ({"catches": True}, "MALFORMED", 1, "`catches`"),
        ({"k": "3"}, "MALFORMED", 1, "`k`"),
        ({"k": 3.0}, "MALFORMED", 1, "`k`"),
        ({"k": 10**30}, "MALFORMED", 1, "100000"),
        ({"measured_against": sha(PROMPT) + "\n"}, "MALFORMED", 1, "64-digit"),
        ({"measured_against": "abc"}, "MALFORMED", 1, "64-digit"),
        ({"metric": "catch-rate"}, "MALFORMED", 1, "`metric`"),
        ({"provenance": "guessed"}, "MALFORMED", 1, "`provenance`"),
        ({"waiver": {"reason": " "}}, "MALFORMED", 1, "`reason`"),
        ({"waiver": WAIVER | {"expires": "01/02/2030"}}, "MALFORMED", 1, "`waiver.expires`"),
        ({"cell_id": "nope"}, "UNKNOWN_CELL", 1, "corpus cell"),
        ({"detector": "nope"}, "UNKNOWN_DETECTOR", 1, "nope"),
        ({"catches": 2, "k": 2}, "SINGLE_RUN", 1, "below 3"),
        ({"catches": 0, "k": 0}, "SINGLE_RUN", 1, "below 3"),
        ({"measured_against": "0" * 64}, "STALE", 1, "measured_against != current prompt hash - re-roll required"),
        ({"measured_against": "0" * 64, "waiver": WAIVER}, "STALE", 1, "re-roll"),
        ({"artifact_sha256": "0" * 64}, "STALE", 1, "safe artifact"),
        ({"settings_sha256": "0" * 64}, "STALE", 1, "settings"),
        ({"provenance": "rolled"}, "EVIDENCE_MISMATCH", 1, "too few"),
        ({"k": 1, "catches": 1, "measured_against": "0" * 64, "cell_id": "nope"}, "UNKNOWN_CELL", 1, ""),
    ],
)
def test_status(project, fields, status, code, words):
    project.records("precision", record() | fields)
    exit_code, result = project.judge()
    [found] = result["records"]
    assert (found["status"], exit_code) == (status, code)
    assert words in found["reason"]
    assert len(result["rate_validated"]) == 1 - code
    assert found["fix"] or status == "OK"


def test_every_record_is_judged_and_both_duplicates_fail(project):
    project.records("precision", record(), "junk", record(catches=0), record(cell="b"))
    assert project.statuses() == ["DUPLICATE", "MALFORMED", "DUPLICATE", "OK"]


def test_the_result_has_the_documented_shape(project, capsys):
    path = project.records("precision", record())
    before = project.files()
    _, result = project.judge()
    assert (capsys.readouterr(), project.files()) == (("", ""), before)
    [rate] = result["rate_validated"]
    assert rate.pop("interval") == pytest.approx([0.4385, 1], abs=1e-4)
    assert rate == {
        "cell_id": "a",
        "detector": "rev",
        "catches": 3,
        "k": 3,
        "rate": 1.0,
        "metric": "anti-canary-green-rate",
        "status": "OK",
        "waived": False,
        "provenance": "transcribed",
        "pinned": False,
        "errors": 0,
        "overruled": 0,
        "unmatched": 0,
        "carried": False,
    }
    assert (result["rate_validated_cells"], result["rate_validated_classes"]) == (["a"], ["S1"])
    assert result["unmeasured"] == [{"cell_id": "b", "detector": "rev"}]
    assert json.loads(project.run("gate", "--records", path, "--json")) == project.judge()[1]
    assert project.json("gate") == {axis: project.judge(axis)[1] for axis in FILES}
    assert rategate.__all__ == ["load", "run"]


def test_a_file_of_another_name_takes_any_metric(project, tmp_path):
    project.records("recall", record("precision"))
    assert project.statuses("recall") == ["MALFORMED"]
    copy = shutil.copy(project.domain / FILES["recall"], tmp_path / "scratch.json")
    assert "PASS: precision-gate (1 of 2 measured)" in project.run("gate", "--records", copy)


def test_a_detectors_own_cell_is_named_as_such(project):
    project.write("detectors/rev/cells/own/canonical.json", {"id": "conformance-1", "class": "S1"})
    project.records("precision", record(cell="own"), record(cell="conformance-1"))
    assert all("cell of the detector rev" in found["reason"] for found in project.judge()[1]["records"])


def test_a_deterministic_detector_has_no_rate(project):
    project.write("detectors/rev/detector.json", {})
    project.records("precision", record())
    assert project.statuses() == ["MALFORMED"]
    assert project.judge()[1]["unmeasured"] == []


@pytest.mark.parametrize(("floor", "status"), [(0.8, "OK"), ("4/5", "OK"), ("0.81", "BELOW_FLOOR")])
def test_the_floor_is_exact(project, floor, status):
    project.records("precision", record(catches=4, k=5))
    assert project.judge(floor=floor)[1]["records"][0]["status"] == status


@pytest.mark.parametrize(("days", "code"), [(0, 0), (-1, 1)])
def test_a_waiver_holds_through_its_last_day(project, days, code):
    expires = str(date.today() + timedelta(days))
    project.records("precision", record(catches=0, waiver=WAIVER | {"expires": expires}))
    assert project.judge(strict_floor=True)[0] == code
    assert ("expired" in project.run("gate")) == bool(code)


def test_notes_and_warnings(project):
    project.cell("lone", twin=False)
    project.detector(covers=["S1"])
    project.records("precision", record(waiver=WAIVER, note="hello"), record(cell="b", wavier={}), record(cell="lone"))
    output = project.run("gate", "--axis", "precision")
    for words in ("note: hello", "not needed", "did you mean `waiver`", "not routed", "but no safe twin"):
        assert words in output
    assert "(1 of 1 measured)" in output


def test_pending_fails_only_when_asked(project):
    assert "UNMEASURED" in project.run("gate")
    assert "FAIL: precision-gate (0 of 2 measured)" in project.run("check", "--require-measured", code=1)


def test_a_file_beats_a_pin(project):
    project.detector(prompt="private.txt", prompt_sha256=sha(PROMPT))
    project.records("precision", record())
    assert "transcribed, pinned" in project.run("gate")
    project.write("detectors/rev/private.txt", "another prompt")
    assert project.statuses() == ["STALE"]


def test_line_end_drift_is_stale_and_says_so(project):
    project.records("precision", record())
    project.prompt(PROMPT.replace("\n", "\r\n"))
    output = project.run("gate", code=1)
    assert all(words in output for words in ("STALE", "line ends", ".gitattributes", "HARD FAILURE"))


@pytest.mark.parametrize(("globs", "routed"), [(["*.ts"], 2), (["src/**/*.ts"], 1), (["**/x.ts"], 1), (["*.py"], 0)])
def test_routing_by_file(project, globs, routed):
    project.cell("a", file="src/x.ts")
    project.detector(files=globs)
    assert len(project.judge()[1]["unmeasured"]) == routed


def test_no_detector_wide_rate_while_a_cell_is_pending_or_unreadable(project):
    project.records("precision", record())
    assert "mean of cell rates" not in project.run("gate")
    project.records("precision", record(), record(cell="b", catches=0))
    assert "mean of cell rates     : 0.500  rev, 95% 0.09-0.91, n=2" in project.run("gate")
    project.write("corpus/b/canonical.json", "")
    assert "mean of cell rates" not in project.run("gate", code=1)


def test_a_record_that_nobody_asks_for_is_outside_the_detectors_rate(project):
    project.detector(covers=["S1"])
    project.records("precision", record(), record(cell="b", catches=0))
    result = project.head().precision
    assert (result.progress, result.standings()["rev"].rates) == ("1 of 1 measured", [1])


def test_rounding_never_shows_a_false_one_or_zero(project):
    project.records("precision", record(catches=9999, k=10000), record(cell="b", catches=1, k=10000))
    output = project.run("gate")
    assert "rate=0.999" in output
    assert "rate=0.001" in output


def test_one_cause_prints_as_one_group(project):
    for n in range(200):
        project.cell(f"c{n}")
    project.records("precision", *(record(cell=f"c{n}", measured_against="0" * 64) for n in range(200)))
    output = project.run("check", code=1)
    assert output.count("re-roll required") == 1
    assert "195 more" in output
    assert len(output.splitlines()) < 45


def test_a_file_of_another_name_may_hold_both_axes_of_a_pair(project):
    path = project.write("both.json", {"schema": "recall-records/v1", "records": [record("recall"), record()]})
    code, result = rategate.run(path, project.domain / "corpus", project.domain / "detectors")
    assert (code, [found["status"] for found in result["records"]]) == (0, ["OK", "OK"])


def test_a_key_given_twice_in_a_sound_record_is_refused(project):
    path = project.records("precision", record())
    path.write_text(path.read_text().replace('"catches": 3', '"catches": 0, "catches": 3'))
    assert "`catches` twice" in project.judge()[1]["problems"][0]["message"]


def test_a_pattern_that_would_hang_fails_and_names_its_cell(chat, server, monkeypatch):
    monkeypatch.setattr("rategate.gate.limits.PATTERN_SECONDS", 0.05)
    server.answer = lambda _: completion(json.dumps(["injection " + "wordy " * 5000 + "! injection"]))
    chat.roll("a")
    chat.cell("a", match={"patterns": [r"(\w+\s?)+ injection"]})
    assert "the cell a cannot be judged: the pattern" in chat.why_red()


def test_skipping_what_is_not_a_cell_warns(project):
    project.detector(skip={"nope": "why"})
    assert "skips nope, which is not a cell" in project.run("check")


def test_the_small_library_gates_with_nothing_else_of_rategate(project, tmp_path):
    shutil.copytree(CHECKOUT / "rategate/gate", tmp_path / "alone/rategate/gate")
    (tmp_path / "alone/rategate/__init__.py").touch()
    project.records("precision", record(measured_against=sha("old")))
    script = f"""
from pathlib import Path
from rategate.gate import gates, ledger, snapshot, tree, verdicts
head = snapshot.take(tree.Tree(Path({str(project.root)!r})), "sec", verdicts.Policy())
print(gates.__file__, [gate.name for gate in gates.gates_of(head, ledger.ledger_of(head)) if not gate.passed])
"""
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path / "alone", text=True)
    assert said.endswith("alone/rategate/gate/gates.py ['precision-gate']\n")
