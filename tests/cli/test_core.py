"""What CI runs stays small, and tells one status."""

import json
import re
import subprocess
import sys
import tempfile

import pytest
from kit import record, sha

import rategate
from rategate.gate.terms import Status
from rategate.report.digest import digest_of
from rategate.report.tables import ledger

LIST_MODULES = """
import json, sys
{}
print(json.dumps(list(sys.modules)), file=sys.stderr)
"""


def imported(project, statement):
    script = LIST_MODULES.format(statement)
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    return json.loads(done.stderr.splitlines()[-1])


def command(words):
    return f"import rategate.__main__; sys.argv[1:] = {words.split()}; rategate.__main__.start()"


@pytest.mark.parametrize(
    "words", ["check", "check --json", "check --junit j.xml", "GitHub", "gate", "gate --json", "ledger --md", "ledger"]
)
def test_the_three_commands_of_ci_import_only_the_core(chat, words, monkeypatch):
    chat.roll()
    if words == "GitHub":
        words = "check"
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(chat.root / "summary.md"))
    names = imported(chat, command(words))
    tools = r"numpy|pandas|subprocess|openai|rategate\.(measure|corpus|history\.(?!writing)|compare\.(?!check|results))"
    assert [name for name in names if re.match(tools, name)] == []


@pytest.mark.parametrize(
    "statement",
    [
        command("show a"),
        command("show a --json"),
        "import rategate; rategate.run(*(f'domains/sec/{p}' for p in ('recall/records.json', 'corpus', 'detectors')))",
    ],
)
def test_without_a_base_there_is_no_numpy(chat, statement):
    chat.roll()
    names = imported(chat, statement)
    assert "rategate.gate.status" in names
    assert "numpy" not in names


def test_every_reader_is_told_the_same_statuses(project):
    for name in "cdefgh":
        project.cell(name)
    records = [record(cell="a"), record(cell="b", catches=1), record(cell="c", measured_against=sha("old"))]
    records += [record(cell="d", catches=1, k=1), record(cell="e"), record(cell="e"), record(cell="f", catches=9)]
    records += [record(cell="g", provenance="rolled"), record(cell="gone"), record(cell="a", detector="nobody")]
    project.records("precision", *records)
    analysis = rategate.load(project.root)
    told = project.json("check", code=1)
    statuses = [(one["cell_id"], one["status"]) for one in told["precision"]["records"]] + [("h", "UNMEASURED")]
    assert {status for _, status in statuses} == {*Status, "UNMEASURED"}

    frame = analysis.records.query("axis == 'precision'")
    assert list(zip(frame.cell_id, frame.status, strict=True)) == statuses
    for cell, status in statuses[1:-3]:
        assert project.json("show", cell, "--axis", "precision")["pairs"][0]["status"] == status
    assert re.search(r"STALE +c ", project.run("gate", code=1))

    row = told["ledger"]["classes"][0]
    assert (row["pending"], row["failed"], row["routed_pairs"]) == (6, 5, 7)
    assert (analysis.ledger.pending[0], analysis.ledger.failed[0]) == (6, 5)
    assert ledger(analysis.check).pending[0] == "6 of 7 (5 failed)"
    assert all("6 of 7 (5 failed)" in project.run("ledger", *form) for form in ([], ["--md"]))


def test_the_digest_is_of_the_bytes_that_were_judged(chat):
    chat.roll()
    early, late = chat.check(), chat.check()
    digest = digest_of(early)
    chat.roll(k=4)
    assert digest_of(late) == digest != digest_of(chat.check())


def test_no_lock_file_stays(chat, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    chat.roll(shard=(1, 2))
    chat.roll()
    assert list((tmp_path / "temp").iterdir()) == []
