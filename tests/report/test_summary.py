"""The summary that opens a diff, and the real findings in the record."""

import html
import json
import re
import shlex
from itertools import count

import pytest
from mock_server import MockServer, completion

import rategate
from rategate.report import sections
from rategate.report.header import verdict

BUG = "real: `total` isn't reset; $(touch x) <b>"


def weigh(text):
    """Each finding begins with its own verdict. The control's findings are false, and then real."""
    asked = json.loads(text.splitlines()[-1])
    if "diff" not in asked:
        return completion('{"matches": []}')
    words = [re.split(r"\W", finding)[0] for finding in asked["findings"].values()]
    if words[0] not in ("real", "minor", "false"):
        words = ["false", "real"]
    verdicts = [{"finding": number, "verdict": word, "why": "so it is"} for number, word in enumerate(words)]
    return completion(json.dumps({"verdicts": verdicts}))


@pytest.fixture
def measure(chat, server):
    """Return a function that rolls a new prompt, which gives these other findings and may catch each flaw."""

    def measure(others, catches=True, base=None):
        server.answer = lambda text: completion(json.dumps(others + ["runQuery"] * (catches and "raw" in text)))
        chat.prompt(f"Say {others}, {catches}.\n")
        chat.roll(base=base)
        if base is None:
            chat.commit()
        return chat

    with MockServer() as judge:
        judge.answer = weigh
        chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": judge.url}})
        chat.detector(**json.loads((chat.domain / "detectors/rev/detector.json").read_text()), noise=0.5)
        yield measure


def rows_of(project):
    table = project.run("diff", "--base", "main", code=None).split("\n\n")[1]
    return {row[0]: row[1:] for row in (re.split(r"  +", line) for line in table.splitlines())}


def test_a_gain_is_better_and_the_noise_that_came_with_it_fails(measure):
    measure(["real one"], catches=False)
    project = measure(["real one", "minor one", "minor two"], base="main")
    rows = rows_of(project)
    assert rows["recall: flaws caught, of 2"] == ["0.00", "1.00", "✓ better"]
    assert rows["precision: safe twins left alone, of 2"] == ["1.00", "1.00"]
    assert rows["other findings a review: real"] == ["1.00", "1.00"]
    assert rows["other findings a review: minor"] == [
        "0.00",
        "2.00",
        "✗ FAILS: minor and false together rose by more than 0.5",
    ]
    assert rows["other findings a review: false"] == ["0.00", "0.00"]
    assert rows["findings worth reading"] == ["100%", "43%"]
    comment = project.run("diff", "--base", "main", "--md", code=1)
    assert comment.index("findings worth reading") < comment.index("the noise of rev rose")
    assert "findings worth reading" in verdict(project.check("main")).markup


@pytest.mark.parametrize(("after", "word"), [("110", []), ("111", ["✓ better"])])
def test_a_gain_that_luck_explains_is_not_better(project, after, word):
    project.measure("one", a_vuln="000")
    project.commit()
    project.prompt("Edited.\n")
    project.measure("two", a_vuln=after)
    assert rows_of(project)["recall: flaws caught, of 1"][2:] == word


def test_a_rate_says_when_it_counts_unusable_answers(chat, server):
    turns = count()
    server.on_safe(lambda: completion("[]" if next(turns) % 3 else ""))
    chat.roll(jobs=1)
    chat.commit()
    chat.prompt("Other words.")
    server.on_safe(lambda: completion("[]"))
    chat.roll()
    said = chat.run("diff", "--base", "main")
    assert "safe twins left alone, of 2, with unusable answers as bad" in said
    assert "flaws caught, of 2  " in said


def test_a_row_names_only_its_own_failure(project):
    project.measure("one", a_vuln="111", b_vuln="111", a_safe="111", b_safe="111")
    project.commit()
    project.prompt("Edited.\n")
    project.measure("two", a_vuln="000", b_vuln="000", a_safe="000", b_safe="000")
    assert rows_of(project)["recall: flaws caught, of 2"] == ["1.00", "0.00", "✗ FAILS: a regression"]


def test_less_noise_is_better(measure):
    measure(["false one", "false two"])
    assert rows_of(measure([], base="main"))["other findings a review: false"] == ["2.00", "0.00", "✓ better"]


def test_an_unchanged_detector_has_no_summary(measure):
    assert "flaws caught" not in measure([]).run("diff", "--base", "main")


def test_a_real_finding_is_listed_once_with_a_command_that_makes_it_a_cell(measure, chat):
    for line in ("", "query(raw)\n", "query(clean)\n"):
        chat.write("../../app.py", f"start()\n{line}")
        chat.commit()
    fix, flaw = chat.git("rev-parse", "HEAD", "HEAD^").split()
    chat.run(
        "add", "pr", "--class", "S1", "--scene", "--from-fix", fix, "--introduced-by", flaw, "--symbol", "runQuery"
    )
    measure([BUG, "minor one"])
    page = sections.comparison(chat.check()).markup
    assert "Scene pr: 1 real finding<" in page
    assert "minor one" not in page
    assert "<b>" not in page
    frame = rategate.load(chat.root).findings
    assert set(frame[frame.text == BUG].worth_why) == {"so it is"}
    assert set(frame.worth.dropna()) == {"real", "minor"}
    [command] = re.findall(r"<span>rategate (add .*?)</span>", page)
    chat.run(*shlex.split(html.unescape(command)))
    [cell] = chat.domain.glob("corpus/pr-*/canonical.json")
    assert json.loads(cell.read_text())["match"]["says"] == BUG
