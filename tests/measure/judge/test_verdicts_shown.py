"""The judge's verdicts in `show`, a twin in doubt in every output, and the audit of verdicts."""

import csv
import io
import json

import pytest
from mock_server import completion
from test_weighing import weighed  # noqa: F401 (a fixture)

import rategate

DOUBT = "the fix may be incomplete"


@pytest.fixture
def doubted(weighed, server):  # noqa: F811
    """After an edit, the reviewer raises the flaw on the safe twin of `a` too, and the judge finds that real."""
    weighed.roll()
    weighed.commit()
    weighed.prompt("Another.\n")
    server.answer = lambda text: completion(
        json.dumps(["a naming nit", *["an injection here"] * ("raw" in text or "// a" in text)])
    )
    assert DOUBT in weighed.run("roll")
    return weighed


def test_show_gives_each_verdict_with_its_reason(doubted):
    assert "[minor] a naming nit" in doubted.run("show", "a")
    assert "[MATCH] an injection here real: so it is" in " ".join(doubted.run("show", "a").split())
    recall, precision = (pair["rolls"][0]["findings"] for pair in doubted.json("show", "a")["pairs"])
    assert [finding["worth"] for finding in recall] == ["minor", None]
    assert [(finding["worth"], finding["worth_why"]) for finding in precision][1] == ("real", "so it is")


def test_a_twin_in_doubt_still_counts_and_every_output_gives_the_cure(doubted, tmp_path):
    assert doubted.counts("precision") == {"a": (0, 3), "b": (3, 3)}
    commands = "check", "gate", "gate --json", "ledger", "show a", "show a --json"
    for command in (*commands, *(f"diff --base main {form}" for form in ("", "--md", "--json"))):
        output = doubted.run(*command.split(), code=None)
        assert DOUBT in output, command
        assert "sides" in output, command
    doubted.run("report")
    assert DOUBT in (doubted.root / "docs/validation/sec.html").read_text()
    doubted.run("check", "--junit", tmp_path / "j.xml")
    assert DOUBT in (tmp_path / "j.xml").read_text()
    assert rategate.load(doubted.root).records.remarks.str.contains("may be incomplete").sum() == 1
    assert DOUBT not in doubted.run("show", "b")


def test_a_real_finding_is_no_noise_in_roll_or_in_show(weighed, server):  # noqa: F811
    server.answer = lambda _: completion('["a naming nit", "a new bug", "another bug"]')
    assert "1.00 findings a roll that are minor or false, beside 2.00 real ones" in weighed.run("roll")
    assert "with a noise of 1.00 a roll" in weighed.run("show", "a")


def test_the_cure_sets_the_twin_aside(doubted):
    manifest = json.loads((doubted.domain / "corpus/a/canonical.json").read_text())
    doubted.write("corpus/a/canonical.json", manifest | {"sides": ["vuln"]})
    doubted.paste(doubted.run("check", code=1), "rebuild")
    assert DOUBT not in doubted.run("check", "--require-measured")
    assert doubted.counts("recall")["a"] == (3, 3)
    assert "its safe twin was set aside" in doubted.run("check", "--base", "main")


@pytest.mark.parametrize(("encoding", "separator"), [("utf-8", ","), ("utf-8-sig", ";"), ("utf-16", "\t")])
def test_labelled_verdicts_are_held_against_the_stored_ones(doubted, judge, tmp_path, encoding, separator):
    sample = doubted.run("judge", "--sample", 9, "--verdicts")
    assert "minor" not in sample
    header, *rows = csv.reader(io.StringIO(sample))
    for row in rows:
        row[-1] = {"a": "Minor", "b": "FALSE"}[row[0]] if "nit" in row[2] else "real"
    with (path := tmp_path / "labels.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([header, *rows])
    judge.asked.clear()
    found = json.loads(doubted.run("judge", "--audit", path, "--verdicts", "--json"))
    assert found["agreement"] == 3 / 5
    assert found["kappa"] == pytest.approx((3 / 5 - 9 / 25) / (1 - 9 / 25))
    assert "labelled false, and the judge says minor: so it is" in doubted.run("judge", "--audit", path, "--verdicts")
    assert judge.asked == []


@pytest.mark.parametrize(("row", "words"), [("x,yes", "use real, minor"), ("x,real", "no verdict"), ("x,", "no row")])
def test_a_label_that_cannot_be_used_is_named(doubted, tmp_path, row, words):
    (tmp_path / "labels.csv").write_text(f"key,verdict\n{row}\n")
    assert words in doubted.run("judge", "--audit", tmp_path / "labels.csv", "--verdicts", code=1)


def test_a_twin_that_the_judge_does_not_doubt_cannot_be_set_aside(doubted):
    manifest = json.loads((doubted.domain / "corpus/b/canonical.json").read_text())
    doubted.write("corpus/b/canonical.json", manifest | {"sides": ["vuln"]})
    doubted.rebuild(orphans=True)
    assert "its record and its safe twin are gone" in doubted.why_red("main")
