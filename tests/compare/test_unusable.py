"""A worse prompt cannot hide behind its errors."""

import re
from itertools import cycle

import pytest
from mock_server import completion

from rategate.gate.outcome import cause_by_words

AT_LINE = '[{"line": 1, "message": "x"}]'
REMARK = '[{"message": "add more tests"}]'


@pytest.fixture
def measured(chat, server):
    (chat.domain / "corpus/a/safe.ts").unlink()
    chat.cell("a", twin=False, match={"lines": {"vuln": [[1, 1]]}})
    server.answer = lambda _: completion(AT_LINE)
    chat.roll("a", k=10)
    chat.commit()
    chat.prompt("Another.\n")
    return chat


def alternate(server, other):
    replies = cycle([other, completion(AT_LINE)])
    server.answer = lambda _: next(replies)


@pytest.mark.parametrize("bad", [completion(REMARK), completion(""), completion("[", "length"), completion("Hm.")])
def test_unusable_answers_are_bad_rolls(measured, server, bad):
    alternate(server, bad)
    measured.roll("a", k=10, jobs=1)
    assert measured.counts("recall") == {"a": (10, 10)}
    output = measured.run("check", "--base", "main", code=1)
    assert "10/10 -> 10/10, and 10 more answers were unusable" in output
    [comparison] = measured.json("diff", "--base", "main", code=1)["comparisons"]
    [cell] = comparison["cells"]
    assert cell["after"]["k"] == 10
    assert cell["before_errors"] == 0
    assert cell["after_errors"] == 10
    assert comparison["net"] == -0.5


@pytest.mark.parametrize(
    ("why", "provenance", "bad"),
    [
        ("timed out after 5 s", "rolled", False),
        ("HTTP 502: gateway", "rolled", False),
        ("exit code 1: API Error: 529 overloaded", "rolled", False),
        ("the answer is not known to be finished: finish_reason is error", "rolled", False),
        ("HTTP 400: content_filter", "rolled", True),
        ("the model refused: no", "rolled", True),
        ("the detector reports its own failure, or no known success: subtype is error_max_turns", "rolled", True),
        ("the answer is empty", "imported", True),
        ("the grader failed, not the detector: empty", "imported", False),
        ("the row has no verdict", "imported", False),
    ],
)
def test_an_error_with_no_stored_cause_goes_by_its_words(why, provenance, bad):
    assert (cause_by_words(why, provenance) == "answer") is bad


def test_roll_ends_with_the_verdict_of_check(measured, server):
    alternate(server, completion(REMARK))
    output = measured.run("roll", "--base", "main", "--cell", "a", "--k", "10", "--jobs", "1")
    assert (
        output.splitlines()[-1]
        == measured.run("check", "--base", "main", code=1).splitlines()[-1]
        == "RED, failed: diff"
    )


def test_under_a_base_every_fix_carries_it(measured):
    output = measured.run("check", "--base", "main", "--require-measured", code=1)
    commands = re.findall(r"`rategate (?:roll|show)[^`]*`", output)
    assert len(commands) > 2
    assert all("--base main" in command for command in commands)


def test_a_first_run_has_nothing_to_rise_from(chat, server):
    server.answer = lambda _: completion(REMARK)
    assert "rose" not in chat.run("roll")
