"""The trial of docs/methods.md, replayed through `roll --base`: 84 real reviews, with the judge's real answers.

The scenes are stand-ins, whose one line says which scene and side a request is about.
"""

import csv
import json
import re
from collections import defaultdict
from itertools import cycle

import pytest
from kit import SHARED, Scenes, needs_shared
from mock_server import completion

import rategate
from rategate.measure.questions import CONTROL_REVIEW
from rategate.report.bill import cost

pytestmark = needs_shared
TRIAL = SHARED / "weighed"
ON_THE_CONTROL = {"verdict": "false", "why": "It sorts nothing."}, {"verdict": "real", "why": "It does."}
ARTIFACT = re.compile(r"\+stand_in\((\S+), (head|patched)\)")


def letters(text):
    return "".join(filter(str.isalnum, text))


class Recording:
    """Answers as the reviewer and the judge of the trial did."""

    def __init__(self):
        with (TRIAL / "cells.csv").open(encoding="utf-8") as file:
            self.cells = list(csv.DictReader(file))
        self.reviews = [json.loads(line) for line in (TRIAL / "reviews.jsonl").read_bytes().splitlines()]
        texts = defaultdict(list)
        self.findings = []
        for review in self.reviews:
            artifact = review["scene"], review["side"]
            texts[review["prompt"], *artifact].append(review["review"])
            for finding in review["findings"]:
                self.findings.append(finding | {"letters": letters(finding["quote"]), "artifact": artifact})
        self.next_review = {key: cycle(three) for key, three in texts.items()}

    def review(self, request):
        prompt = "eager" if "Flag anything" in request else "careful"
        return completion(next(self.next_review[prompt, *ARTIFACT.search(request).groups()]))

    def judge(self, asked):
        if "review" in asked:
            return {"finished": True, "findings": self._split(asked["review"])}
        if "flaw" in asked:
            return {"matches": [n for n, text in enumerate(asked["findings"]) if self._raises(text, asked["flaw"])]}
        status, body, headers = completion(json.dumps({"verdicts": list(self._verdicts(asked))}))
        del body["usage"]  # the mock's ten tokens would say that it had read only part of so long a request
        return status, body, headers

    def _verdicts(self, asked):
        stand_in = ARTIFACT.search(asked["diff"])
        for number, text in asked["findings"].items():
            found = self._recorded(text, stand_in.groups()) if stand_in else ON_THE_CONTROL[int(number)]
            yield {"finding": int(number), "verdict": found["verdict"], "why": found["why"]}

    def _split(self, text):
        if text == CONTROL_REVIEW:
            return [{"quote": line} for line in text.split("\n- ")[1:]]
        [review] = [review for review in self.reviews if review["review"].strip() == text.strip()]
        return [{key: one.get(key) for key in ("quote", "file", "line", "severity")} for one in review["findings"]]

    def _raises(self, text, flaw):
        [cell] = [cell["cell_id"] for cell in self.cells if cell["says"] == flaw]
        found = self._recorded(text)
        return cell in found["raises"] if found else text == flaw  # a control

    def _recorded(self, text, artifact=None):
        """Return the recorded finding whose quote this is. rategate may have put a heading before the quote."""
        said = letters(text)
        fitting = [one for one in self.findings if artifact in (None, one["artifact"]) and one["letters"] in said]
        return max(fitting, key=lambda one: len(one["letters"]), default=None)


@pytest.fixture
def trial(tmp_path, server, judge):
    """The careful prompt is measured and committed, and the eager one is written."""
    recording = Recording()
    server.answer, judge.rule = recording.review, recording.judge
    project = Scenes(tmp_path / "repo")
    project.detector(adapter={"type": "openai", "model": "m", "base_url": server.url, "output": "prose"}, noise=0.5)
    project.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": judge.url}})
    project.prompt("Review this branch against main. Report the bugs that you are sure of.\n{{artifact}}")
    base = project.files_at("Start", app="")
    for scene in sorted({cell["scene"] for cell in recording.cells}):
        head = project.files_at("Add a line", app=f"stand_in({scene}, head)\n")
        patched = project.files_at("Mend it", app=f"stand_in({scene}, patched)\n")
        patch = project.git("diff", head, patched, "--", "app.py")
        project.write(f"scenes/{scene}/scene.json", {"base": base, "head": head})
        project.write(f"scenes/{scene}/safe.patch", patch)
    for cell in recording.cells:
        canonical = {"class": "bug", "scene": cell["scene"], "match": {"says": cell["says"]}}
        project.write(f"corpus/{cell['cell_id']}/canonical.json", canonical)
    project.roll()
    assert sum(good for good, _ in project.counts("recall").values()) == 42
    assert sum(good for good, _ in project.counts("precision").values()) == 57
    project.commit()
    project.prompt("Review this branch against main. Flag anything that could be unsafe.\n{{artifact}}")
    return project


def test_the_eager_prompt_finds_more_and_buries_it(trial, server, judge):
    asked_of_the_base = len(judge.asked)
    said = trial.run("roll", "--base", "main", code=None)
    assert "noise rose" in said
    assert len(server.requests) == 84
    weighings = [asked for asked in judge.asked[asked_of_the_base:] if "diff" in asked]
    assert len(weighings) == 14  # one for each side of each scene
    assert sum("diff" in asked for asked in judge.asked) == 26  # and the control, and 11 sides of the base

    [noise] = trial.json("diff", "--base", "main", code=1)["noise"]
    assert noise["failed"]
    assert (noise["before"], noise["after"]) == pytest.approx((8 / 42, 307 / 42))
    assert noise["weighed"] == {
        "before": pytest.approx({"real": 43 / 42, "minor": 8 / 42, "false": 0, "worth_reading": 89 / 97}),
        "after": pytest.approx({"real": 105 / 42, "minor": 304 / 42, "false": 3 / 42, "worth_reading": 163 / 470}),
    }
    assert sum(good for good, _ in trial.counts("recall").values()) == 56
    assert sum(good for good, _ in trial.counts("precision").values()) == 58

    analysis = rategate.load(trial.root)
    assert sum(analysis.calls.kind == "judge") == len(judge.asked)
    assert "<td>rev</td><td>42</td>" in cost(analysis.check).markup

    summary = trial.run("diff", "--base", "main", code=1)
    assert re.search(r"0\.19\b.*7\.31", summary)
    assert re.search(r"worth reading.*92%.*35%", summary)
    assert re.search(r"e8b46c1b.*incomplete", summary)


def test_the_cure_of_a_twin_in_doubt_is_green_and_takes_no_call(trial):
    trial.git("restore", ".")
    cell = "corpus/e8b46c1b/canonical.json"
    trial.write(cell, trial.manifest(cell) | {"sides": ["vuln"]})
    trial.paste(trial.run("check", code=1), "rebuild")
    said = trial.run("check", "--base", "main", "--require-measured")
    assert "(e8b46c1b): its safe twin was set aside" in said
    assert "e8b46c1b" in trial.counts("recall")
