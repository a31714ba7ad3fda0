import itertools
import re
import shutil
from collections import defaultdict

import pytest
from kit import FILES, PROMPT, Project, record, sha
from mock_server import completion, perfect

from rategate.cli.check import summary
from rategate.gate.ledger import rows_of

GATES = ["ledger --check", "routing", "solutions", "recall-gate", "precision-gate"]


def outcomes(output):
    return [line.split(" (")[0] for line in output.splitlines() if line.startswith(("PASS: ", "FAIL: "))]


def test_green(project):
    output = project.run("check")
    assert outcomes(output) == [f"PASS: {name}" for name in GATES]
    assert output.endswith("\nall deterministic gates green\n")


def test_all_gates_run_after_one_fails(project):
    project.detector(files=["*.py"])
    project.write("solutions/fix/solution.json", {"covers": ["S9"]})
    output = project.run("check", code=1)
    assert [line[:4] for line in outcomes(output)] == ["PASS", "FAIL", "FAIL", "PASS", "PASS"]
    assert all(words in output for words in ("routed to a, b", "unknown class S9", "ships no cells"))
    assert output.endswith("RED, failed: routing, solutions\n")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("detectors/rev/detector.json", {"prompt": "p.txt", "covers": ["S1"]}, "no_detector"),
        ("taxonomy.json", {"classes": [{"id": "S1"}]}, "unknown_class"),
        ("corpus/b/canonical.json", {"id": "a", "class": "S1"}, "duplicate_id"),
        ("corpus/b/canonical.json", "{", "unreadable_manifest"),
    ],
)
def test_structural_gaps(project, name, content, kind):
    project.write(name, content)
    assert [gap["kind"] for gap in project.json("ledger", "--check", code=1)["gaps"]] == [kind]
    project.run("ledger", code=int(kind == "unreadable_manifest"))


def test_ledger_columns(project):
    project.write("taxonomy.json", {"classes": [{"id": "S1"}, {"id": "S2"}, {"id": "S3"}]})
    project.cell("c")
    project.cell("d")
    project.detector(covers=["S1", "S2"])
    project.write("detectors/lint/detector.json", {"covers": ["S2"]})
    project.write("solutions/fix/solution.json", {"covers": ["S2"]})
    project.write("solutions/fix/cells/safe.ts", "fine();")
    rows = [(row.sample, row.coverage, row.resolution) for row in rows_of(project.check().ledger)]
    assert rows == [("ok", "llm", "none"), ("thin", "deterministic", "tested"), ("none", "none", "none")]


@pytest.mark.parametrize("name", [FILES["precision"], "corpus/a/canonical.json", "detectors/rev/detector.json"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "is missing"),
        ("", "is empty"),
        ('{"a": 1,,}', "line 1, column 9"),
        ('{"a": [1', "cut off"),
        ("<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> other\n", "merge conflict"),
        ("[]", "Expected `object`"),
        ('{"a": 1, "a": 2}', "twice"),
        ('{"a": NaN}', "NaN"),
        (b'{"a": "caf\xe9"}', "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(project, name, content, cause):
    path = project.write(name, content or "")
    if content is None:
        path.unlink()
    code, result = project.judge()
    [problem] = result["problems"]
    assert (code, result["rate_validated"]) == (1, [])
    assert problem["path"].endswith(name)
    assert cause in problem["message"]


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"promt": "p.txt"}, "did you mean `prompt`"),
        ({"Prompt": "p.txt"}, "did you mean `prompt`"),
        ({"prompt": "gone.txt"}, "gone.txt is missing"),
        ({"adapter": {"type": "command", "command": ["x"]}}, "needs a `prompt`"),
        ({"prompt": "p.txt", "adapter": {"type": "command", "command": ["x"], "verison": "1"}}, "`version`"),
        ({"prompt": "p.txt", "adapter": {"type": "command", "command": ["x"], "output": "verdict"}}, "`raised`"),
        ({"prompt": "p.txt", "covers": "S1"}, "`covers`"),
    ],
)
def test_a_bad_detector(project, manifest, cause):
    project.write("detectors/rev/detector.json", manifest)
    assert cause in project.why_red()


def test_a_manifest_may_carry_its_owners_keys(project):
    project.detector(owner="appsec", prompt_url="https://example.com", description="ours")
    assert project.check().passed


def test_an_empty_corpus_and_no_domain_fail(project):
    shutil.rmtree(project.domain / "corpus")
    assert "domains/sec/corpus: the corpus is empty" in project.why_red()
    shutil.rmtree(project.domain)
    assert "rategate init" in project.run("check", code=1)


def test_several_domains(project):
    Project.standard(project.root, "other").records("precision", record(k=1, catches=1))
    assert project.run("check", code=1).endswith("RED, failed: precision-gate (other)\n")
    project.run("--domain", "sec", "check")
    assert "--domain" in project.run("import", "x.csv", code=2)


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["nope"],
        ["check", "--floor", "2"],
        ["check", "--domain", "x"],
        ["diff"],
        ["gate", "--axis", "precision", "--records", "records.json"],
        ["roll", "--k", "2"],
        ["roll", "--budget", "0"],
        ["roll", "--shard", "3/2"],
    ],
)
def test_wrong_usage(project, args):
    assert "error" in project.run(*args, code=2)


def test_a_green_run_gives_its_records_as_counts_and_gate_lists_them(chat, server):
    for number in range(18):
        chat.cell(f"cell{number}")
    chat.roll()
    said = chat.run("check")
    assert len(said.splitlines()) <= 25
    assert re.search(r"OK +20 records +rolled", said)
    assert chat.run("gate").count("cell17") == 2


def test_a_count_keeps_apart_what_is_low_or_taken_on_someones_word(project):
    for name in "cde":
        project.cell(name)
    low, noted = [record(cell=name, catches=1) for name in "cd"], record(cell="e", note="From the wiki.")
    project.records("precision", record(cell="a"), record(cell="b"), *low, noted)
    said = project.run("check")
    assert re.search(r"BELOW_FLOOR 2 records +transcribed; the lowest is c \(rev\), at 1/3", said)
    assert re.search(r"OK +3 records +transcribed, 1 with notes", said)
    assert "note: From the wiki." in project.run("gate")


def test_a_green_run_stays_short_and_counts_its_errors(chat, server):
    for number in range(10):
        chat.cell(f"cell{number}")
    turns = defaultdict(itertools.count)
    server.answer = lambda asked: completion("") if next(turns[asked]) % 2 else perfect(asked)
    chat.roll(jobs=1)
    said = chat.run("check")
    assert len(said.splitlines()) <= 25
    assert said.count("12 records                 rolled, with errors") == 2
    errors = f"{sum('error' in roll for roll in chat.rolls())} reviews ended in an error"
    assert errors in said
    assert errors in summary(chat.check())
    assert len(re.findall(r"cell\d .*, \d errors?\n", chat.run("gate"))) == 20


def test_a_green_run_stays_short_whatever_its_records_carry(project):
    cells = [f"cell{number}" for number in range(40)]
    for name in cells:
        project.cell(name)
    project.write(
        "detectors/rev/detector.json", {"prompt_sha256": sha(PROMPT), "skip": dict.fromkeys(cells[:9], "big")}
    )
    (project.domain / "detectors/rev/p.txt").unlink()
    waiver = {"below_floor_ok": True, "reason": "known"}
    for axis in ("recall", "precision"):
        low = [record(axis, name, catches=1, waiver=waiver) for name in cells[9:20]]
        project.records(axis, *low, *(record(axis, name, errors=2, note=name) for name in cells[20:30]))
    said = project.run("check")
    assert len(said.splitlines()) <= 25
    for words in ("transcribed, pinned, waived", "with errors", "UNMEASURED  12 pairs", "SKIPPED     9 pairs"):
        assert said.count(words) == 2
