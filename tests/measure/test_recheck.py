import json
import os
import shutil
import subprocess

import pytest
import yaml
from mock_server import CLEAN, RAISED, completion, perfect

from rategate.compare.rechecks import failed_rechecks, stored_rechecks


@pytest.fixture
def measured(chat):
    chat.cell("c")
    chat.roll()
    return chat


def test_fresh_rolls_are_kept_apart_and_never_counted(measured, server):
    before, asked = measured.files(), len(server.requests)
    assert "would make 18 calls" in measured.run("recheck", "--dry-run")
    assert "PASS: recheck" in measured.spawn("recheck")
    new = {
        path.relative_to(measured.domain).parts[0]
        for path, data in measured.files().items()
        if before.get(path) != data
    }
    assert new == {"rechecks"}
    assert len(server.requests) - asked == 18
    assert measured.check().passed
    assert stored_rechecks(measured.head().domain).last["rev"].passed


def test_a_model_that_changed_under_its_name_is_red_with_its_answers(measured, server):
    server.answer = lambda _: completion("All is well.\n[]")
    found = measured.json("recheck", code=1)
    assert ([one["regressed"] for one in found["comparisons"]], found["new_models"]) == ([True, False], [])
    for form in ([], ["--md"]):
        output = measured.run("recheck", *form, code=1)
        assert all(words in output for words in ("All is well.", "SQL injection", "version"))
    assert measured.check().passed


def test_a_new_model_name_is_red(measured, server):
    server.answer = lambda text: completion(RAISED if "raw" in text else CLEAN, model="m-2")
    assert measured.json("recheck", code=1)["new_models"] == ["m-2"]


def test_unusable_answers_count_and_missing_ones_are_no_pass(measured, server):
    server.answer = lambda _: completion("")
    assert "recall regression" in measured.run("recheck", code=1)
    server.answer = perfect
    measured.adapter(price={"input": 10**5, "output": 0})
    assert "too few answers" in measured.run("recheck", "--budget", "2", "--jobs", "1", code=1)


def test_it_takes_the_records_first_rolls(measured, server):
    server.answer = lambda _: completion("[]")
    measured.roll(k=12)
    [recall, _] = measured.json("recheck", code=1)["comparisons"]
    assert {(cell["before"]["catches"], cell["before"]["k"]) for cell in recall["cells"]} == {(3, 3)}


def test_with_no_rolled_record_it_is_no_pass(chat):
    assert "no pair has a valid rolled record" in chat.run("recheck", code=1)


@pytest.mark.parametrize("is_set", ["true", "false"])
def test_its_workflow_is_off_until_the_key_is_set(project, tmp_path, is_set):
    project.run("init", "--github")
    workflow = yaml.safe_load((project.root / ".github/workflows/rategate-recheck.yml").read_text())
    assert ("pull_request" in workflow[True], workflow["jobs"]["recheck"]["if"]) == (
        False,
        "needs.key.outputs.set == 'true'",
    )
    env = os.environ | {"IS_SET": is_set, "GITHUB_OUTPUT": str(tmp_path / "out")}
    said = subprocess.check_output(["bash", "-ec", workflow["jobs"]["key"]["steps"][0]["run"]], env=env, text=True)
    assert ((tmp_path / "out").read_text(), "Nothing was rechecked" in said) == (f"set={is_set}\n", is_set == "false")


def interrupt(project, rolls):
    """Leave what a recheck has stored when it is killed after so many rolls."""
    project.run("recheck")
    max(project.domain.glob("rechecks/*.json")).unlink()
    file = max(project.domain.glob("rechecks/rev/*.jsonl"))
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:rolls]))


@pytest.mark.parametrize("rolls", [7, 18])
def test_an_interrupted_one_resumes_and_a_concluded_one_does_not(measured, server, rolls):
    measured.run("recheck")
    interrupt(measured, rolls)
    asked = len(server.requests)
    assert measured.json("recheck", "--dry-run")["calls"] == 18 - rolls
    assert "PASS: recheck" in measured.run("recheck")
    assert (len(server.requests) - asked, measured.json("recheck", "--dry-run")["calls"]) == (18 - rolls, 18)


@pytest.mark.parametrize("detectors", [1, 2])
def test_one_that_its_budget_stopped_goes_on_and_is_red_until_it_ends(measured, server, detectors):
    measured.adapter(price={"input": 10**5, "output": 0})
    if detectors == 2:
        second = shutil.copytree(measured.domain / "detectors/rev", measured.domain / "detectors/second")
        manifest = json.loads((second / "detector.json").read_text())
        (second / "detector.json").write_text(json.dumps(manifest | {"id": "second"}))
        measured.roll()
    asked, short = len(server.requests), 18 * detectors - 4
    assert "too few answers" in measured.run("recheck", "--budget", str(short), "--jobs", "1", code=1)
    assert failed_rechecks(measured.head())
    assert measured.json("recheck", "--dry-run")["calls"] == 4
    assert "PASS: recheck" in measured.run("recheck", "--budget", str(short), "--jobs", "1")
    assert len(server.requests) - asked == 18 * detectors
    assert failed_rechecks(measured.head()) == []
    assert len(list(measured.domain.glob("rechecks/*.json"))) == detectors
    assert measured.json("recheck", "--dry-run")["calls"] == 18 * detectors


def test_rolls_of_another_day_or_prompt_are_not_taken_up(measured, monkeypatch):
    interrupt(measured, 7)
    with monkeypatch.context() as later:
        later.setattr("rategate.measure.recheck.FRESH_FOR", 0)
        assert measured.json("recheck", "--dry-run")["calls"] == 18
    measured.prompt("Another.\n")
    measured.roll()
    assert measured.json("recheck", "--dry-run")["calls"] == 18
