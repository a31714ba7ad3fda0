"""What a reader of the verification record must find: each miss, each failed recheck, the limits, and what it lacks."""

import html
import json
import re

import pytest
from kit import PROMPT, record
from mock_server import completion, perfect

import rategate
from rategate import notebook as show
from rategate.report import sections
from rategate.report.digest import digest_of

FILLER = "This part of the change looks fine. " * 200 + "\n\n"


def text(part):
    return html.unescape(re.sub(r"(?s)<style>.*?</style>|<[^>]+>", "", part.markup))


def banner(project):
    return text(show.verdict(project.check())).partition("Recall")[0]


def summaries(part):
    return re.findall(r"<summary>(\w+ · .*?)</summary>", html.unescape(part.markup))


def review_with(chat, server, review):
    """The detector gives this prose. The judge takes each line with a dash for a finding, and matches to the letter."""

    def answer(request):
        last = request.splitlines()[-1]
        if not last.startswith("{"):
            return completion(review)
        asked = json.loads(last)
        if "review" in asked:
            quotes = [{"quote": line[2:]} for line in asked["review"].splitlines() if line.startswith("- ")]
            return completion(json.dumps({"finished": True, "findings": quotes}), tokens=5000)
        matches = [n for n, finding in enumerate(asked["findings"]) if finding == asked["flaw"]]
        return completion(json.dumps({"matches": matches, "why": "Only names."}))

    server.answer = answer
    chat.adapter(output="prose")
    chat.write("judge.json", {"adapter": {"type": "openai", "model": "j", "base_url": server.url}})


def test_a_standing_miss_has_its_sentence_its_answer_and_the_judges_reason(chat, server):
    chat.cell("a", match={"says": "Raw SQL"})
    review_with(chat, server, "- A <b>naming</b> nit.")
    chat.roll()
    part = show.comparison(chat.check())
    for words in ('says "Raw SQL"', "- A <b>naming</b> nit.", "[the judge] Only names.", "rategate show CELL --full"):
        assert words in text(part)
    assert "<b>" not in part.markup


def test_bad_rolls_come_worst_first_and_a_transcribed_count_says_that_it_has_none(project):
    assert show.comparison(project.check()) is None
    project.records("recall", record("recall", "b", catches=1))
    project.measure("one", a_vuln="110", a_safe="000", b_safe="111")
    part = show.comparison(project.check())
    assert [line.split(",")[0] for line in summaries(part)] == [
        "a · rev · precision: 0/3",
        "b · rev · recall: 1/3",
        "a · rev · recall: 2/3",
    ]
    assert text(part).count("no stored roll") == 1


def test_an_unusable_answer_is_a_bad_roll(chat, server):
    server.answer = lambda _: completion("I would rather not.")
    chat.run("roll", code=None)
    assert "I would rather not." in text(show.comparison(chat.check()))


@pytest.mark.parametrize("base", [None, "main"])
def test_the_finding_that_decides_comes_first_and_a_long_review_is_folded_whole(chat, server, base):
    review_with(chat, server, "All is well.")
    chat.roll()
    chat.commit()
    chat.prompt("Flag everything.\n")
    review = FILLER + "".join(f"- Nit number {n}.\n" for n in range(5)) + "- runQuery is unsafe."
    review_with(chat, server, review)
    chat.roll()
    page = text(show.comparison(chat.check(base)))
    assert page.index("[MATCH] runQuery is unsafe") < page.index(f"of {len(review):,} characters{review}")
    assert ("4 more findings not listed" in page, "Before, good" in page) == (True, bool(base))


def test_where_room_is_short_every_cell_stays_and_each_cut_is_told(chat, server, monkeypatch):
    server.answer = lambda asked: completion(FILLER + json.dumps(["runQuery"] * ("raw" not in asked)))
    chat.roll()
    monkeypatch.setattr(sections, "MOST_PAIRS", 3)
    monkeypatch.setattr(sections, "ROOM", 3000)
    part = show.comparison(chat.check())
    assert ([line[0] for line in summaries(part)], len(part.markup) < 4000) == (["a", "b"], True)
    assert all(words in text(part) for words in ("2 of these 4 rates", "characters left out", '["runQuery"]'))
    monkeypatch.setattr(sections, "ROOM", 900)
    assert "Cells shown: 1 of 2" in text(show.comparison(chat.check()))


@pytest.fixture
def two(chat, server):
    """`rev` has gone blind since it was measured, and `other` has not."""
    chat.cell("c")
    chat.detector("other", adapter={"type": "openai", "model": "m", "base_url": server.url})
    chat.prompt("Another.\n", "other")
    chat.roll()
    server.answer = lambda asked: perfect(asked) if "Another." in str(server.requests[-1]) else completion("[]")
    return chat


@pytest.mark.parametrize("first", [["--detector", "rev"], []])
def test_a_failed_recheck_outlasts_another_detectors_pass_and_a_prune(two, first):
    two.run("recheck", "--jobs", "1", *first, code=1)
    assert "of other failed" not in banner(two)
    two.run("recheck", "--jobs", "1", "--detector", "other")
    two.commit()
    digest = digest_of(two.check())
    two.run("prune")
    told = r"but 1 recheck did not pass✗ The recheck of rev failed on \d{4}-\d\d-\d\d: recall regression, on a, b, c\. "
    assert re.search(told + "Fix: .*version.*rategate roll --detector rev", banner(two))
    assert re.search("other.{10}✓ passed on 6 pairs.*rev.{10}✗ failed", text(show.recheck(two.check())), re.S)
    assert digest_of(two.check()) == digest


def test_a_failed_recheck_goes_with_its_cure_and_not_before(two):
    two.run("recheck", "--jobs", "1", "--detector", "rev", code=1)
    two.adapter(version="2")
    assert "The recheck of rev failed" in banner(two)
    two.roll()
    assert ("recheck" in banner(two), "failed" in text(show.recheck(two.check()))) == (False, False)
    two.prompt("A later edit.\n")
    assert "recheck" not in banner(two)


def test_a_released_recheck_of_two_detectors_counts_for_each(two):
    two.run("recheck", "--jobs", "1", code=1)
    files, prompts = sorted(two.domain.glob("rechecks/*.json")), {}
    for file in files:
        prompts |= json.loads(file.read_text())["prompts"]
        file.unlink()
    old = {"time": "2026-01-02T00:00:00Z", "passed": False, "verdict": "recall regression", "pairs": 12}
    files[0].write_text(json.dumps(old | {"prompts": prompts}))
    two.run("recheck", "--jobs", "1", "--detector", "other")
    assert "1 recheck did not pass✗ The recheck of rev failed on 2026-01-02: recall regression (one" in banner(two)


@pytest.mark.parametrize("content", ["", "{", "[]", b"\xff", '{"passed": true}'])
def test_an_unreadable_recheck_names_its_file_and_its_cure(project, content):
    project.write("rechecks/1.json", content)
    for page in (banner(project), text(show.recheck(project.check()))):
        assert "A recheck is unreadable, in domains/sec/rechecks/1.json" in page
        assert ("git restore" in page, "0 pairs" in page) == (True, False)


def test_an_edit_that_stored_rolls_cover_asks_for_no_roll(red):
    red.commit()
    red.prompt(PROMPT)
    check = red.check("main")
    page = text(show.verdict(check)) + text(show.table(show.gates(check))) + text(show.comparison(check))
    for told in (page, red.run("check", code=1)):
        assert ("already cover" in told, "re-roll" in told, "not measured yet on" in told) == (True, False, False)
    red.paste(red.run("check", code=1), "rebuild")
    assert red.check().passed


@pytest.mark.filterwarnings("ignore:the frames are incomplete")
@pytest.mark.parametrize("name", ["corpus/a/canonical.json", "detectors/rev/detector.json", "recall/records.json"])
def test_each_table_that_lacks_something_says_why(project, name):
    def tables():
        analysis = rategate.load(project.root)
        frames = [part(analysis.check) for part in (show.ledger, show.inputs)]
        frames += [show.drill(show.run_drill(analysis.check.snapshot)), analysis.records.query("axis == 'recall'")]
        return [text(show.table(frame)) for frame in frames]

    project.measure("one", a_vuln="000", a_safe="111", b_vuln="111", b_safe="111")
    assert not any("Incomplete" in table for table in tables())
    project.write(name, "{")
    for table in tables():
        assert (table.startswith("Incomplete"), name in table.partition("JSON")[0], "None." in table) == (
            True,
            True,
            False,
        )


def test_a_broken_taxonomy_makes_only_the_ledger_incomplete(project):
    project.write("taxonomy.json", "{")
    lacking = ["Incomplete" in text(show.table(part(project.check()))) for part in (show.ledger, show.inputs)]
    assert lacking == [True, False]
