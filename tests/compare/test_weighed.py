"""Noise, once a judge has weighed the findings."""

import json

import pytest
from mock_server import MockServer, completion
from use_cases import listed

CONTROL = {
    "verdicts": [{"finding": 0, "verdict": "false", "why": "no"}, {"finding": 1, "verdict": "real", "why": "yes"}]
}


def verdicts(asked, verdict_of):
    return {"verdicts": [{"finding": int(n), "verdict": verdict_of(text), "why": "so"} for n, text in asked.items()]}


def capable(asked):
    """Each of the reviewer's findings begins with its own verdict. Any other request is the control."""
    if not asked["0"].startswith(("real", "minor", "false")):
        return CONTROL
    return verdicts(asked, lambda text: text.split()[0])


def credulous(asked):
    return verdicts(asked, lambda text: "real")


def ignorant(asked):
    return {"matches": []}


def forgetful(asked):
    return capable({n: text for n, text in asked.items() if text != "real 0"})


def answer(asked, weigher):
    if "flaw" in asked:
        return {"matches": [n for n, text in enumerate(asked["findings"]) if text == asked["flaw"]], "why": "so"}
    return weigher(asked["findings"])


@pytest.fixture
def edit(chat, server):
    """Return a function that edits the prompt so that it adds these findings, and measures that against the base."""

    def say(findings):
        server.answer = lambda text: completion(json.dumps(findings + ["runQuery"] * ("raw" in text)))

    with MockServer() as judge:

        def measure(added, weigher=capable, base=("real old", "minor old")):
            judge.answer = lambda text: completion(json.dumps(answer(json.loads(text.splitlines()[-1]), weigher)))
            chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": judge.url}})
            chat.detector(**json.loads((chat.domain / "detectors/rev/detector.json").read_text()), noise=0.5)
            say([*base])
            chat.roll()
            chat.commit()
            chat.prompt("Say more.\n")
            say([*base, *added])
            chat.roll(base="main")
            return chat

        yield measure


def test_unmatched_findings_are_no_warning_where_a_judge_matches(chat, edit):
    chat.cell("a", match={"says": "runQuery"})
    project = edit(["minor new"], base=())
    [warning] = [result.text for result in project.diff().results if "unmatched" in result.text]
    assert "safe twin of b:" in warning


def four(worth):
    return [f"{worth} {number}" for number in range(4)]


def test_an_edit_that_adds_real_findings_is_green(edit):
    project = edit(four("real"))
    assert project.diff().passed
    [noise] = project.json("diff", "--base", "main")["noise"]
    assert noise["before"] == noise["after"] == 1
    assert noise["weighed"] == {
        "before": {"real": 1, "minor": 1, "false": 0, "worth_reading": pytest.approx(3 / 5)},
        "after": {"real": 5, "minor": 1, "false": 0, "worth_reading": pytest.approx(11 / 13)},
    }


def test_an_edit_that_adds_as_many_minor_findings_is_red(edit):
    assert "rose from 1.00 to 5.00 minor or false findings a roll" in edit(four("minor")).why_red("main")


@pytest.mark.parametrize("weigher", [credulous, ignorant])
def test_a_judge_that_cannot_weigh_excuses_nothing(edit, weigher):
    project = edit(four("minor"), weigher)
    assert "rose from 2.00 to 6.00 findings a roll" in project.why_red("main")
    assert listed(project.diff(), "noise")[0]["weighed"] is None


def test_one_unweighed_finding_makes_all_count_and_names_the_command(edit):
    why = edit(four("real"), forgetful).why_red("main")
    assert "rose from 2.00 to 6.00 findings a roll" in why
    assert "to weigh them, run `rategate judge --base main`" in why


def test_real_findings_that_turn_into_minor_ones_are_a_rise(edit, server):
    project = edit([], base=four("real"))
    project.prompt("Say otherwise.\n")
    server.answer = lambda text: completion(json.dumps(four("minor") + ["runQuery"] * ("raw" in text)))
    project.roll(base="main")
    assert "rose from 0.00 to 4.00" in project.why_red("main")


def test_a_failure_quotes_the_false_and_then_the_commonest_minor(edit):
    why = edit(["real thing", "minor rare", "minor common", "minor common", "false claim"]).why_red("main")
    assert 'false: "false claim"; minor: "minor common"; "minor rare"' in why
    assert "real thing" not in why


def test_the_named_command_weighs_both_sides(edit):
    project = edit(four("real"))
    for path in project.domain.glob("judgements/**/*.jsonl"):
        path.unlink()
    output = project.run("check", "--base", "main", code=1)
    project.paste(output, "judge")
    assert project.diff().passed


def test_a_failure_quotes_no_heading_and_asks_for_no_cell(edit):
    [failure] = edit([f"minor {number}\n### Blocking\nof note" for number in range(4)]).diff().causes
    assert '"minor 0 of note"' in failure.what
    assert "add a cell" not in failure.fix
