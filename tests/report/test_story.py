"""What the record tells a team lead: what a cell is, what an edit costs, and what stands behind a perfect rate."""

import html
import json
import re

import pytest
from mock_server import MockServer, completion, perfect

from rategate.report import sections
from rategate.report.bill import cost
from rategate.report.cells import cells
from rategate.report.header import verdict


def text(part):
    return html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", "", part.markup))


def row(part):
    return re.findall(r"<td>(.*?)</td>", part.markup)


@pytest.fixture
def scene(chat):
    """Two cells share one scene, and there are no others."""
    chat.git("init", "-b", "main")
    for line in ("", "runQuery(raw)\n", "runQuery(clean)\n"):
        chat.write("../../app.py", f"start()\n{line}")
        chat.commit("Escape the query")
    chat.git("rm", "-rq", "domains/sec/corpus")
    fix, flaw = chat.git("rev-parse", "HEAD", "HEAD^").split()
    chat.run("add", "pr", "--class", "S1", "--scene", "--from-fix", fix, "--introduced-by", flaw, "--symbol", "unsafe")
    chat.run("add", "too", "--class", "S1", "--in", "pr", "--symbol", "unsafe")
    return chat


def test_a_cell_that_is_never_caught_comes_first_and_is_named_on_the_first_screen(chat, server):
    chat.cell("b", title="Escape <b>names</b>", fix_sha="f" * 40, labelled="model")
    server.answer = lambda asked: completion("[]") if "// b" in asked else perfect(asked)
    chat.roll()
    assert "Never caught with today's prompt:b: Escape <b>names</b>" in text(verdict(chat.check()))
    assert "model-labelled for 1 cell" in text(verdict(chat.check())).partition("Not claimed")[0]
    part = cells(chat.check())
    assert "<b>" not in part.markup
    first, second = text(part).split("a · caught 3 of 3")
    assert "never caught, in 3 rolls" in first
    assert "f" * 40 in first
    assert "-runQuery(raw); // b" in first
    assert "-runQuery(raw); // a" in second


def test_errors_stand_beside_the_claim_and_a_scenes_roll_counts_once(scene, server):
    server.answer = lambda asked: completion(json.dumps(["unsafe" if "raw" in asked else "a nit"]))
    scene.roll()
    server.answer = lambda _: completion("")
    scene.run("roll", "--k", "4", "--jobs", "1", code=None)
    errors = sum("error" in roll for roll in scene.rolls())
    banner, _, below = text(verdict(scene.check())).partition("Recall")
    assert re.search(rf"\D{errors} reviews? ended in an error", banner)
    assert re.search(r"rev 1\.00 \(95% \S+, n=2; \d+ of \d+ reviews ended in an error", below)
    good = sum(roll.get("findings") is not None for roll in scene.rolls() if roll["artifact"] == "patched")
    assert f"unmatched: {good} good rolls" in text(sections.caveats(scene.check()))
    assert f"unmatched rolls        : {good} " in scene.run("gate")


def test_the_cost_of_a_measurement_counts_a_scene_once(scene):
    assert row(cost(scene.check())) == ["rev", "6", "unknown", "unknown"]
    scene.adapter(price={"input": 10**5, "output": 0})
    scene.run("roll", "--k", "5")
    assert row(cost(scene.check())) == ["rev", "6", "6.00", "6.00"]


def test_the_cost_counts_the_unusable_answers_that_are_asked_again(scene, server):
    answers = iter(["", "[]"] * 6)
    server.answer = lambda _: completion(next(answers))
    scene.adapter(price={"input": 10**5, "output": 0})
    scene.run("roll", "--jobs", "1", code=None)
    assert len(server.requests) == 12
    assert row(cost(scene.check())) == ["rev", "12", "12.00", "12.00"]


def test_the_cost_has_the_judges_calls_and_not_its_controls(chat, server):
    def match(request):
        asked = json.loads(request.splitlines()[-1])
        return completion(json.dumps({"matches": [n for n, one in enumerate(asked["findings"]) if one == "Raw"]}))

    numbers = iter(range(99))
    server.answer = lambda _: completion(json.dumps([f"nit {next(numbers)}"]))
    price = {"input": 10**5, "output": 0}
    chat.cell("a", match={"says": "Raw"})
    with MockServer() as judge:
        judge.answer = match
        chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": judge.url, "price": price}})
        chat.roll()
        calls = sum("nit " in json.dumps(request["messages"][-1]) for request in judge.requests)
    assert row(cost(chat.check())) == ["rev", "12", "unknown", str(calls), f"{calls}.00", "unknown"]


def test_a_recheck_that_passes_names_the_cells_that_fell(chat, server):
    chat.roll()
    server.answer = lambda asked: completion("[]") if "// b" in asked else perfect(asked)
    chat.run("recheck", code=None)
    [file] = chat.domain.glob("rechecks/*.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"passed": True}))
    table = text(sections.recheck(chat.check()))
    assert "These fell: b" in table
    assert "✓" not in table
    assert "these fell, though chance may explain it: b" in text(verdict(chat.check()))
    assert "these fell, though chance may explain it: b" in chat.run("report")


def test_the_terminal_sets_beside_green_what_the_page_does(chat, server):
    assert "green\n  Nothing is measured yet." in chat.run("report")
    chat.cell("c")
    chat.roll()
    chat.cell("new")
    server.answer = lambda _: completion("[]")
    chat.run("recheck", "--jobs", "1", code=1)
    for said in (chat.run("report"), chat.run("report", "--check")):
        assert "warning: The recheck of rev failed" in said
        assert "2 rates pending" in said


def test_a_finding_that_raises_another_cell_of_the_scene_says_so(scene, server):
    scene.run("add", "third", "--class", "S1", "--in", "pr", "--symbol", "never said")
    server.answer = lambda asked: completion(json.dumps(["unsafe"] * ("raw" in asked)))
    scene.roll()
    assert "[another cell] unsafe" in text(sections.comparison(scene.check()))
