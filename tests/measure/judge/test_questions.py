import json

import pytest

from rategate.gate.manifests import Adapter
from rategate.gate.rules import Finding, Match, is_among, raises
from rategate.measure.answers.extraction import final_text, json_and_prose
from rategate.measure.answers.reading import filtered
from rategate.measure.questions import read_matches, read_split


def split(review, *quotes):
    items = [quote if isinstance(quote, dict) else {"quote": quote} for quote in quotes]
    return read_split(json.dumps({"finished": True, "findings": items}), review)


@pytest.mark.parametrize(
    "review",
    [
        "- An injection.\n- The parser drops `</think>` too.",
        "An injection, and </think> is not escaped.",
        'An injection, and "</think>" is not escaped.',
        "An injection.\n```\n</think>\n```\nA nit.",
        "An injection.\n\nIt prints x</think>y.",
        "An injection.\n\n<think>\nHm.\n</think>\nA nit.",
        "An injection in <think>x</think> blocks.",
        "`<think>` is never closed, which is an injection.",
    ],
)
def test_a_tag_within_a_review_is_part_of_it(review):
    assert final_text(review) == final_text(f"<think>a `</think>` b</think>\n{review}") == review


@pytest.mark.parametrize(
    "reasoning",
    [
        "Hm.</think>",
        "Hm.\n\nSo.\n</think>\n\n",
        " <think>a</think>\n<think>b</think>",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>",
    ],
)
def test_reasoning_that_opens_the_answer_is_taken_off(reasoning):
    assert final_text(f"{reasoning}A nit.") == "A nit."


def test_json_in_later_reasoning_is_no_answer():
    assert json_and_prose('Well.\n<think>\n[]\n</think>\n["x"]')[0] == ["x"]
    with pytest.raises(ValueError, match="never ends"):
        json_and_prose("Well.\n<think>\n[]\n")


@pytest.mark.parametrize(
    "quote", ["The id isn't checked in load_user at all", "the id isn't … at all", "The `id` [...] load_user ... all."]
)
def test_a_quote_is_placed_by_its_letters(quote):
    passage = "**The `id`** isn\u2019t checked\n> in `load_user` at all."
    found = split(f"Good.\n> {passage}\nBye", quote, "not in the review", "...", {"quote": None})
    assert found == (Finding(passage, loose=True), Finding("Good. > Bye", rest=True))


def test_a_split_with_no_quote_in_the_review_is_no_judgement():
    with pytest.raises(ValueError, match="not in the review"):
        split("a b", "a c")


@pytest.mark.parametrize(
    "heading",
    ["### SQL injection\n\n", "1. **SQL injection**\n", "- SQL injection: ", "<summary>SQL injection</summary>"],
)
def test_a_heading_belongs_to_the_quote_below_it(heading):
    first, second = split(f"{heading}The id is pasted in.\n\nA name is poor.", "The id is pasted in", "A name is poor")
    assert (raises(first, "injection", "vuln"), second.text) == (True, "A name is poor.")


@pytest.mark.parametrize("again", [[], ["an injection here"]])
def test_a_repeat_is_dropped_with_its_finding(again):
    review = "- An injection here.\n<details>\nAn **injection** here\n</details>"
    found = split(review, *again, {"quote": "An injection here.", "severity": "low"})
    kept = [one.text for one in filtered(found, Adapter(keep={"severity": ["high"]})) if not one.dropped]
    assert kept == ["- <details> </details>"]


def test_one_quote_in_two_places_is_two_findings():
    found = split("No check. No check.", {"quote": "No check", "line": 1}, {"quote": "No check", "line": "9"})
    assert [finding.line for finding in found] == [1, 9]


@pytest.mark.parametrize("value", ["🟠 Major", "**MAJOR**", "_⚠️ Issue_ | _🟠 Major_", "[major]", "Major (blocking)"])
def test_keep_reads_a_word_among_signs_and_a_rule_counts_as_it_did(value):
    assert is_among(value, ["major"]) == 1
    assert is_among(value, ["minor"]) == 0
    assert is_among("non-major", ["major"]) == 0
    assert raises(Finding("x", fields={"severity": value}), Match(fields={"severity": ["major"]}), "vuln") is False


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('{"matches": ["1"], "why": null}', ""),
        (r'{"matches": [1], "why": "\d and \\d"}', r"\d and \d"),
        ('{"matches": [1], "why": ["a", "b"]}', "a b"),
        ('I would say {"matches": [1]} here.', ""),
        ('{"flaw": "x"}\n{"matches": [0]}\n```json\n{"answer": {"matches": [1]}}\n```\n{"done": 1}', ""),
    ],
)
def test_a_loose_answer_is_read(text, why):
    assert read_matches(text, 2) == ((1,), why)


@pytest.mark.parametrize(
    "text",
    ['{"matches": ["2"]}', '{"matches": [-1]}', '{"matches": "1"}', '{"matches": []} No: {"matches": [1', "<think>{}"],
)
def test_a_doubtful_answer_is_no_judgement(text):
    with pytest.raises(ValueError, match=r"range|list|no JSON|never ends"):
        read_matches(text, 2)


def test_a_clean_review_needs_no_findings():
    assert read_split('{"finished": true}', "Fine.") == (Finding("Fine.", rest=True),)
