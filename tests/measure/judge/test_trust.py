import csv
import io
import json

import pytest
from mock_server import completion

from rategate.gate.model import SPLIT_CONTROL


@pytest.mark.parametrize("lump", [False, True])
def test_a_judge_that_cannot_split_gives_no_record(judged, judge, server, lump):
    sensible = judge.rule
    judged.adapter(output="prose")
    server.answer = lambda _: completion("- a nit")
    judge.rule = lambda asked: (
        {"finished": True, "findings": [{"quote": asked["review"]}] * lump} if "review" in asked else sensible(asked)
    )
    assert "does not split" in judged.run("roll", code=1)
    assert (judged.stored("precision"), len(judge.asked)) == ([], 1)


def test_stored_splits_count_until_the_control_is_failed(judged, judge, server):
    judged.adapter(output="prose")
    server.answer = lambda text: completion("- an injection" if "raw" in text else "- a nit")
    judged.roll("a")
    for path in judged.domain.glob("judgements/*"):
        path.write_text("".join(line for line in path.read_text().splitlines(True) if SPLIT_CONTROL not in line))
    assert "STALE" not in judged.statuses()
    judge.rule = lambda _: {"finished": True}
    server.answer = lambda _: completion("- something new")
    judged.roll("b", passes=False)
    assert "STALE" in judged.statuses()


@pytest.mark.parametrize("place", range(3))
def test_a_judge_that_always_picks_one_place_gives_no_record(judged, judge, place):
    judge.rule = lambda asked: {"matches": [min(place, len(asked["findings"]) - 1)]}
    assert "fails a control" in judged.run("roll", code=1)
    assert judged.stored("recall") == []


def test_a_miss_is_not_shown_with_the_reason_for_another_match(judged, server):
    server.answer = lambda _: completion('["a nit", "an injection"]')
    judged.roll("a")
    server.answer = lambda _: completion('["a nit"]')
    judged.roll("b")
    assert ["it says so" in judged.run("show", cell) for cell in "ab"] == [True, False]


def test_diff_lists_a_new_sentence_and_judge_though_no_count_moved(judged, judge):
    judged.roll()
    judged.commit()
    judged.cell("a", match={"says": "Input reaches SQL"})
    judged.write("judge.json", {"adapter": {"type": "openai", "model": "k", "base_url": judge.url}})
    judged.run("judge", "--base", "main")
    for form in ([], ["--md"], ["--json"]):
        told = judged.run("diff", "--base", "main", *form)
        assert all(words in told for words in ("from raw input", "Input reaches SQL", "the judge", "model"))


def test_an_audit_that_was_stopped_resumes_and_leaves_nothing(judged, judge, tmp_path):
    labels, sensible, files = tmp_path / "labels.csv", judge.rule, judged.files()
    labels.write_text("says,finding,match\ns,one,no\ns,two,no\n")
    judge.rule = lambda asked: (401, {}, {}) if asked["findings"] == ["two"] else sensible(asked)
    judged.run("judge", "--audit", labels, "--jobs", "1", code=1)
    judge.rule, judge.asked = sensible, []
    judged.run("judge", "--audit", labels)
    assert (judge.asked, judged.files()) == ([{"flaw": "s", "findings": ["two"]}], files)


def test_the_audit_of_a_sample_finds_every_stored_judgement(judged, judge, server, tmp_path):
    texts = ["a\tb", "c\r\nd", "e\x1b[2J", "'=f", "-g", "h\u2028i\u202e", "j\rk"]
    server.answer = lambda _: completion(json.dumps(texts))
    judged.roll()
    header, *rows = csv.reader(io.StringIO(judged.run("judge", "--sample", "9")))
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *([says, text, "no"] for says, text, _ in rows)])
    judge.asked.clear()
    audit = json.loads(judged.run("judge", "--audit", tmp_path / "labels.csv", "--json"))
    assert audit["rows"] == len(texts)
    assert judge.asked == []
    assert "a\tb" in [row[1] for row in rows]


def test_an_audit_does_not_give_a_miss_the_reason_for_another_match(judged, server, tmp_path):
    server.answer = lambda _: completion('["a nit", "an injection"]')
    judged.roll("a")
    labels = tmp_path / "labels.csv"
    labels.write_text(f"says,finding,match\n{judged.head().domain.cells['a'].rule.says},a nit,yes\n")
    assert "disagrees: it gave no reason for this finding" in judged.run("judge", "--audit", labels)
    assert json.loads(judged.run("judge", "--audit", labels, "--json"))["disagreements"][0]["why"] == ""
