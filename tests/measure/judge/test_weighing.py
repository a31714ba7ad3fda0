"""The judge's third task: a verdict on each finding that raises no cell, or raises one on its safe side."""

import json

import pytest
from mock_server import completion

from rategate.gate.model import WEIGH_CONTROL
from rategate.measure.questions import read_verdicts


def fair(asked):
    """Pass the control, and take a nit for minor."""
    verdicts = []
    for number, text in asked["findings"].items():
        verdict = "false" if "sorts prices" in text else "minor" if "nit" in text else "real"
        verdicts.append({"finding": int(number), "verdict": verdict, "why": "so it is"})
    return {"verdicts": verdicts}


def set_noise(project, limit):
    manifest = json.loads((project.domain / "detectors/rev/detector.json").read_text())
    manifest.pop("noise", None)
    project.write("detectors/rev/detector.json", manifest | ({"noise": limit} if limit else {}))


@pytest.fixture
def weighed(judged, judge):
    matching, judge.weighing = judge.rule, fair
    judge.rule = lambda asked: judge.weighing(asked) if "diff" in asked else matching(asked)
    set_noise(judged, 1)
    return judged


def weighings(judge):
    """The requests to weigh, less the control."""
    return [asked for asked in judge.asked if "diff" in asked and "stats.py" not in asked["diff"]]


def texts(judge):
    return {text for asked in weighings(judge) for text in asked["findings"].values()}


def test_each_artifact_takes_one_call_and_none_is_paid_for_twice(weighed, judge):
    weighed.roll()
    assert len(weighings(judge)) == 4
    assert texts(judge) == {"a naming nit"}
    for asked in weighings(judge):
        assert list(asked) == ["diff", "findings"]
        assert "--- /dev/null\n" in asked["diff"]
        assert not any(word in asked["diff"] for word in ("vuln", "safe."))
    judge.asked.clear()
    weighed.roll()
    weighed.run("judge")
    assert judge.asked == []


def test_a_finding_that_raises_a_cell_is_weighed_on_its_safe_side_alone(weighed, judge, server):
    server.answer = lambda _: completion('["an injection here"]')
    weighed.roll()
    assert len(weighings(judge)) == 2
    assert not any("raw" in asked["diff"] for asked in weighings(judge))


def test_a_scene_is_weighed_by_each_sides_change_with_twenty_lines_of_context(weighed, judge):
    above = "".join(f"line{number}\n" for number in range(1, 31))
    for last in ("", "query(raw)\n", "query(clean)\n"):
        weighed.write("../../app.py", above + last)
        weighed.commit()
    fix, flaw = weighed.git("rev-parse", "HEAD", "HEAD^").split()
    weighed.run("add", "pr", "--class", "S1", "--scene", "--from-fix", fix, "--introduced-by", flaw, "--says", "Raw")
    weighed.roll("pr")
    flawed, fixed = sorted((asked["diff"] for asked in weighings(judge)), reverse=True, key=lambda diff: "raw" in diff)
    assert flawed.endswith(" line30\n+query(raw)\n")
    assert fixed.endswith(" line30\n+query(clean)\n")
    assert flawed.count("\n line") == 20


def test_with_no_limit_nothing_is_weighed_until_either_side_has_one(weighed, judge, server):
    set_noise(weighed, None)
    weighed.roll()
    weighed.commit()
    weighed.prompt("Another.\n")
    server.answer = lambda _: completion('["a new bug"]')
    weighed.roll()
    assert weighings(judge) == []
    set_noise(weighed, 1)
    weighed.run("judge", "--base", "HEAD")
    assert texts(judge) == {"a naming nit", "a new bug"}
    assert len(weighings(judge)) == 4


@pytest.mark.parametrize(("remark", "stops"), [("nit", True), ("bug", False)])
def test_settling_stops_for_more_noise_but_not_for_more_real_findings(weighed, server, remark, stops):
    manifest = json.loads((weighed.domain / "detectors/rev/detector.json").read_text())
    weighed.write("detectors/rev/detector.json", manifest | {"settle": True})
    weighed.roll()
    weighed.commit()
    weighed.prompt("Say more.\n")
    usual, misses = server.answer, iter([True, True])

    def answer(text):
        if "Say more" not in server.requests[-1]["messages"][0]["content"]:
            return usual(text)
        is_caught = "raw" in text and not next(misses, False)
        return completion(json.dumps([f"{remark} {number}" for number in range(5)] + ["an injection"] * is_caught))

    server.answer, asked = answer, len(server.requests)
    output = weighed.run("roll", "--base", "HEAD", "--jobs", "1")
    assert ("stopped, as the change is red" in output) is stops
    assert (len(server.requests) - asked == 12) is stops
    assert weighed.check("HEAD").passed is not stops


def test_forty_findings_go_in_a_call_and_one_that_is_left_out_is_asked_again(weighed, judge, server):
    server.answer = lambda _: completion(json.dumps([f"nit {number}" for number in range(45)]))
    judge.weighing = lambda asked: {"verdicts": fair(asked)["verdicts"][:39]}
    assert "4 findings still unweighed" in weighed.run("roll")
    assert sorted(len(asked["findings"]) for asked in weighings(judge)) == [5] * 4 + [40] * 4
    judge.asked.clear()
    weighed.run("judge")
    assert [len(asked["findings"]) for asked in weighings(judge)] == [1] * 4


@pytest.mark.parametrize("answer", [{"verdicts": [{"finding": n, "verdict": "real"} for n in (0, 1)]}, {"matches": []}])
def test_a_judge_that_fails_the_control_weighs_nothing_and_fails_no_command(weighed, judge, answer):
    judge.weighing = lambda _: answer
    assert weighed.run("roll").count("fails the control for weighing") == 1
    assert weighings(judge) == []
    assert weighed.check().passed
    judge.asked.clear()
    assert "fails the control for weighing" in weighed.run("judge")
    assert judge.asked == []


def test_a_judge_that_cannot_be_reached_has_not_failed_the_control(weighed, judge):
    judge.weighing = lambda _: (401, {"error": {"message": "wrong key"}})
    assert "still unweighed" in weighed.run("roll")
    assert weighed.head().domain.judgements.passed(WEIGH_CONTROL) is None
    judge.weighing = fair
    weighed.run("judge")
    assert len(weighings(judge)) == 4


def test_a_diff_past_the_size_is_not_weighed(weighed, judge, monkeypatch):
    monkeypatch.setattr("rategate.measure.weighing.LONGEST_DIFF", 10)
    said = weighed.run("roll")
    assert "its diff is longer than 10 characters" in said
    assert "asks again" not in said
    assert weighings(judge) == []


def test_imported_findings_are_weighed(weighed, judge, tmp_path):
    weighed.cell("a")
    rows = [{"cell_id": "a", "artifact": "safe", "roll": n, "findings": ["a nit"]} for n in range(3)]
    (table := tmp_path / "rolls.jsonl").write_text("\n".join(map(json.dumps, rows)))
    weighed.bring(table, assume_current=True)
    weighed.run("judge")
    [asked] = weighings(judge)
    assert "+runQuery(escaped)" in asked["diff"]


def test_a_key_that_a_verdict_echoes_is_not_stored(weighed, judge):
    manifest = json.loads((weighed.domain / "judge.json").read_text())
    weighed.write("judge.json", {"adapter": manifest["adapter"] | {"api_key_env": "KEY"}})
    judge.weighing = lambda asked: {"verdicts": [v | {"why": "sk-dummy-0123456789"} for v in fair(asked)["verdicts"]]}
    weighed.roll(env={"KEY": "sk-dummy-0123456789"})
    assert len(weighings(judge)) == 4
    assert b"sk-dummy" not in b"".join(weighed.files().values())


def test_a_loose_form_is_read():
    answer = 'Here:\n{"verdicts": [{"finding": "1", "verdict": " Minor"}, {"finding": 0, "verdict": false}]}'
    assert {number: one.verdict for number, one in read_verdicts(answer, 3).items()} == {1: "minor", 0: "false"}


@pytest.mark.parametrize(
    "verdicts",
    [
        [],
        "real",
        [{"finding": 2, "verdict": "real"}],
        [{"finding": 0, "verdict": "maybe"}],
        [{"verdict": "real"}],
        [{"finding": 0, "verdict": "real"}, {"finding": 0, "verdict": "false"}],
    ],
)
def test_an_answer_whose_meaning_is_in_doubt_is_no_verdict(verdicts):
    with pytest.raises(ValueError, match=r"its |position"):
        read_verdicts(json.dumps({"verdicts": verdicts}), 2)
