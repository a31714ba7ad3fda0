import json

import pytest
from mock_server import completion, perfect

from rategate.gate.errors import RategateError
from rategate.gate.manifests import Command
from rategate.measure.adapters.call import Setup
from rategate.measure.adapters.cost import refuse_unpriced

ENVELOPE = {
    "result": "Fine.\n[]",
    "total_cost_usd": 1,
    "usage": {"input_tokens": 900, "output_tokens": 40},
    "model": "x-1",
}


def agent(project, envelope=ENVELOPE, **adapter):
    project.script(f"print({json.dumps(envelope)!r})", **{"output_path": "result"} | adapter)


def test_a_stated_cost_keeps_the_budget_outranks_the_price_and_guides_the_dry_run(project):
    agent(project, price={"input": 1, "output": 1})
    assert "the budget of 2.50 is spent (3.00)" in project.run("roll", "--budget", "2.5", "--jobs", "1", code=1)
    assert "at a cost of about 9.00" in project.run("roll", "--dry-run")
    roll = project.rolls()[0]
    assert roll["cost"] == 1
    assert roll["tokens_in"] == 900
    assert roll["tokens_out"] == 40
    assert roll["model"] == "x-1"


def test_usage_names_other_paths_and_is_not_hashed(project):
    agent(project, {"result": "[]", "bill": {"usd": 0.5}, "modelUsage": {"b": {}, "a": {}}})
    assert "reports no token usage or cost" in project.run("roll", "--budget", "9", "--jobs", "1", code=1)
    project.adapter(usage={"cost": "bill.usd", "model": "modelUsage"})
    spent = project.roll(budget=9).spent
    assert spent.calls == 11
    assert spent.cost == 5.5
    assert project.rolls()[-1].get("model", "a, b") == "a, b"
    project.adapter(allow_denials=True)
    assert project.statuses() == ["STALE"] * 2


def test_the_answer_is_shown_out_of_its_envelope_also_as_an_older_release_stored_it(project):
    agent(project)
    project.roll()
    for _ in ("new", "old"):
        assert "| Fine." in project.run("show", "a")
        assert "total_cost" not in project.run("show", "a")
        assert "total_cost_usd" in project.run("show", "a", "--full")
        old = [{**roll, "answer": json.dumps(ENVELOPE), "envelope": None} for roll in project.rolls()]
        project.evidence()[0].write_text("".join(json.dumps(roll) + "\n" for roll in old))


@pytest.mark.parametrize(
    ("printed", "setting"),
    [
        (json.dumps(ENVELOPE), '"output_path": "result"'),
        ('{"data": {"issues": []}}', '"output_path": "data.issues"'),
        ('{"runs": []}', '"output": "sarif"'),
        ("It looks fine to me.", '"output": "prose"'),
    ],
)
def test_a_run_that_goes_nowhere_stops_early(project, printed, setting):
    project.script(f"print({printed!r})")
    output = project.run("roll", "--jobs", "1", code=1)
    assert len(project.rolls()) == 8
    assert setting in output
    assert f"| {printed}" in output
    assert project.run("check").endswith("rev has rolls and no record\n")


def test_a_server_that_cuts_the_input_stops_the_run_with_its_own_cure(chat, server):
    chat.prompt("Read every line of this with care. " * 1000)
    server.answer = lambda _: completion("[]", tokens=2048)
    output = chat.run("roll", "--jobs", "1", code=1)
    assert "the server cut the input: it read 2048 tokens" in output
    assert "with a longer context" in output
    assert "mend the prompt" not in output


def test_one_bad_cell_stops_no_detector(chat, server):
    server.answer = lambda text: completion("Hm.") if "// a" in text else perfect(text)
    assert chat.roll(jobs=1, k=5, passes=False).spent.early_stops == {}
    assert chat.counts("recall") == {"b": (5, 5)}


FREE = {"input": 0, "output": 0}


@pytest.mark.parametrize(
    ("printed", "adapter", "cure"),
    [
        ([], {}, "set `output_path`"),
        ([], {"price": {"input": 1, "output": 1}}, "set `output_path`"),
        ({"result": "[]"}, {"output_path": "result"}, "say in `usage`"),
        ({"result": "[]"}, {"output_path": "result", "price": {"input": 1, "output": 0}}, "say in `usage`"),
        ({"result": "[]", "usage": ENVELOPE["usage"]}, {"output_path": "result"}, '{"input": N, "output": N}'),
    ],
)
def test_a_budget_that_cannot_count_names_the_cure_that_works_and_what_is_free_needs_none(
    project, printed, adapter, cure
):
    project.script(f"print({json.dumps(printed)!r})", **adapter)
    said = project.run("roll", "--budget", "9", "--jobs", "1", code=1)
    assert cure in said
    assert ('"input": N' in said) == ('"input": N' in cure)
    project.adapter(price=FREE)
    assert (project.roll(budget=9, jobs=1).spent.cost, len(project.rolls())) == (0, 12)


@pytest.mark.parametrize("paths", [(None, "result"), ("result", None)])
def test_a_budget_looks_at_each_version_of_a_detector(tmp_path, paths):
    setups = [Setup("rev", Command(command=["x"], output_path=path), tmp_path) for path in paths]
    with pytest.raises(RategateError, match="cannot count the calls of rev,"):
        refuse_unpriced(setups)
