"""A dry run foresees the judge's calls, and prices them by its stored ones."""

import json
import re
import sys

import pytest
from mock_server import completion
from test_weighing import set_noise, weighed  # noqa: F401

from rategate.measure.adapters.cost import BYTES_A_TOKEN

JUDGE = """
import json, sys
asked = json.loads(sys.stdin.read().splitlines()[-1])
if "diff" in asked:
    worths = ["false", "real", *["minor"] * 40]
    verdicts = [{"finding": int(n), "verdict": worths[int(n)], "why": "x"} for n in asked["findings"]]
    answer, cost = {"verdicts": verdicts}, 10
else:
    matches = [n for n, text in enumerate(asked["findings"]) if text == asked["flaw"] or "injection" in text]
    answer, cost = {"matches": matches, "why": "x"}, 1
print(json.dumps({"result": json.dumps(answer), "total_cost_usd": cost}))
"""


def foreseen(said):
    return int(re.search(r"about (\d+) calls to the judge", said)[1])


def test_controls_and_weighing_are_counted_and_stored_costs_are_used(judged, server):
    adapter = {"type": "command", "command": [sys.executable, "-c", JUDGE], "version": "1", "output_path": "result"}
    judged.write("judge.json", {"adapter": adapter})
    judged.detector(**json.loads((judged.domain / "detectors/rev/detector.json").read_text()) | {"noise": 1})
    server.answer = lambda _: completion(json.dumps([f"a nit, number {len(server.requests)}"]))
    said = judged.run("roll", "--dry-run")
    assert foreseen(said) == judged.roll(jobs=1).spent.judge_calls == 12 + 4 + 3  # to match, to weigh, and controls
    assert re.search("no cost for .*the judge", said)

    judged.prompt("Find more flaws.")
    said = judged.run("roll", "--dry-run")
    spent = judged.roll(jobs=1).spent
    assert foreseen(said) == spent.judge_calls
    assert float(re.search(r"cost of about ([\d.]+)", said)[1]) == pytest.approx(spent.cost)
    assert not re.search("no cost for .*the judge", said)

    judged.write("judge.json", {"adapter": adapter | {"version": "2"}})
    assert foreseen(judged.run("judge", "--dry-run")) == 12 + 4 + 3  # a new judge weighs what it has yet to match


@pytest.mark.parametrize("stage", ["new rolls", "stored findings", "stored findings, after small calls"])
def test_weighing_a_scene_is_sized_by_its_diff_and_its_findings(weighed, judge, server, stage):  # noqa: F811
    findings = ["a nit"]
    server.answer = lambda asked: completion(json.dumps(findings), tokens=len(asked) // BYTES_A_TOKEN)
    judge.answer = lambda asked: completion(
        json.dumps(judge.rule(json.loads(asked.splitlines()[-1]))), tokens=len(asked) // BYTES_A_TOKEN
    )
    if "small" in stage:
        weighed.roll()
    lines = [f"line {number} {'.' * 60}\n" for number in range(1200)]
    for last in ("", "query(raw)\n", "query(clean)\n"):
        edited = [f"new {line}" if last and number % 40 == 0 else line for number, line in enumerate(lines)]
        weighed.write("../../app.py", "".join(edited) + last)
        weighed.commit()
    fix, flaw = weighed.git("rev-parse", "HEAD", "HEAD^").split()
    weighed.run("add", "pr", "--class", "S1", "--scene", "--from-fix", fix, "--introduced-by", flaw, "--symbol", "raw")
    command = "roll", "--cell", "pr"
    if stage != "new rolls":
        findings += [f"nit {number}" for number in range(50)]
        set_noise(weighed, None)
        weighed.run(*command)
        set_noise(weighed, 1)
    said = weighed.run(*command, "--dry-run")
    judge.requests.clear()
    server.requests.clear()
    weighed.run(*command)
    sent = sum(len(message["content"]) for one in judge.requests + server.requests for message in one["messages"])
    assert foreseen(said) == len(judge.requests)
    tokens = int(re.search(r"about ([\d,]+) tokens in", said)[1].replace(",", ""))
    assert tokens == pytest.approx(sent / BYTES_A_TOKEN, rel=0.15)
