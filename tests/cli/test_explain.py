"""`show`, and the explanation in `diff --md`."""

import json

import mistune
from kit import Project
from mock_server import completion

from rategate.cli.show import show
from rategate.gate.tree import Tree


def test_from_a_red_check_one_command_shows_the_cause_and_one_accepts_it(red):
    Project.standard(red.root, "other")
    output = red.run("check", "--base", "main", code=1)
    shown = red.paste(output, "show")
    for words in ("-Find the flaws.", "+Flag everything.", "3/3 -> 0/3", "[MATCH] runQuery is unsafe", "[other] style"):
        assert words in shown
    red.paste(output, "waive")
    assert "2 drops accepted" in red.run("check", "--base", "main")


def test_the_json(red):
    red.adapter(params={"temperature": 1})
    red.roll()
    found = red.json("show", "a", "--axis", "precision", "--base", "main")
    [pair] = found["pairs"]
    assert (found["cell_id"], "+Flag everything." in found["prompt_diffs"]["rev"]) == ("a", True)
    assert found["settings_changes"] == {"rev": ['params: unset -> {"temperature": 1}']}
    assert [roll["outcome"] for roll in pair["before"] + pair["rolls"]] == ["good"] * 3 + ["bad"] * 3
    assert [finding["matched"] for finding in pair["rolls"][0]["findings"]] == [False, True]


def test_a_stale_pair_shows_the_rolls_of_its_record(red):
    red.prompt("Not rolled.\n")
    [shown] = show(Tree(red.root), ["sec"], "a", None, "precision", None)
    [story] = shown.account.stories
    assert [(judged.outcome.kind, judged.current) for judged in story.rolls] == [("bad", False)] * 3


def test_a_long_answer_is_folded_and_stays_text(chat, server):
    reasoning = "".join(f"step {n} \x1b[2J\n" for n in range(100))
    server.answer = lambda _: completion(f"<think>{reasoning}::error::x</think>\n[]")
    chat.roll("a")
    folded, whole = chat.run("show", "a"), chat.run("show", "a", "--full")
    assert "step 50" not in folded
    assert "--full" in folded
    assert "| []" in folded
    assert "step 50" in whole
    assert "\x1b" not in folded + whole


def test_unknown_names_are_wrong_usage(project):
    project.run("show", "nope", code=2)
    project.run("show", "a", "--detector", "nope", code=2)
    assert "no stored roll" in project.run("show", "a")


def test_the_comment_explains_the_worst_cells_and_fits(chat, server):
    for n in range(30):
        chat.cell(f"c{n}")
    chat.roll()
    chat.commit()
    chat.prompt("```\n</details>\n" + "Flag it.\n" * 50_000)
    server.answer = lambda _: completion(
        "<think>\n````\n<img src=x>" + "é" * 9000 + '</think>["runQuery"]', tokens=150_000
    )
    chat.roll()
    comment = chat.run("diff", "--base", "main", "--md", code=1)
    html = mistune.create_markdown(escape=False)(comment)
    assert len(comment.encode()) < 65_536
    assert html.count("<details>") == html.count("</details>") == 2 * 5  # each cell, and its long answer
    assert "<img" not in html
    assert "[MATCH] runQuery" in html
    assert "<code>rategate waive a b c0" in html


def test_unmatched_findings_are_counted_and_warn_when_they_rise(chat, server):
    chat.roll()
    chat.commit()
    chat.prompt("Other words.\n")
    server.on_safe(lambda: completion(json.dumps(["the lookup is injectable"])))
    assert "unmatched findings rose on the safe twin of a, b" in chat.run("roll")
    assert "findings rose" not in chat.run("roll", "--k", "4")
    assert [rate["unmatched"] for rate in chat.judge()[1]["rate_validated"]] == [4, 4]
    output = chat.run("check", "--base", "main")
    assert "unmatched: 8 good rolls" in output
    assert "findings rose" in output
