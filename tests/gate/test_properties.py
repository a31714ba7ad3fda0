import json
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from kit import FILES, PROMPT, Project, record, sha

from rategate.cli import main

texts = st.text(st.characters(exclude_categories=()), max_size=8)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
RECORD_KEYS = [*record(), "waiver", "note", "provenance", "errors", "artifact_sha256", "settings_parts"]
MANIFEST_KEYS = ["id", "class", "file", "match", "covers", "files", "prompt", "binds", "adapter", "classes"]


def some_of(keys):
    return st.dictionaries(st.sampled_from(keys), anything | texts | st.lists(texts), max_size=2)


@contextmanager
def fresh():
    with tempfile.TemporaryDirectory() as folder:
        yield Project.standard(Path(folder))


def run(project, *args):
    return main([*args, "--root", str(project.root)])


@given(anything | st.lists(anything | some_of(RECORD_KEYS).map(lambda fields: record() | fields), max_size=3))
def test_the_gate_never_crashes_on_a_rate_file(records):
    with fresh() as project:
        project.write(FILES["precision"], {"schema": "recall-records/v1", "records": records})
        code, result = project.judge()
        assert run(project, "check", "--junit", str(project.root / "junit.xml")) == code
        assert code == 1 or len(result["rate_validated"]) == len(records)


@given(
    st.sampled_from(["corpus/a/canonical.json", "detectors/rev/detector.json", "taxonomy.json", "rolls/rev/r.jsonl"]),
    anything | some_of(MANIFEST_KEYS).map(lambda fields: {"class": "S1", "prompt": "p.txt"} | fields),
)
def test_check_never_crashes_on_another_file(name, content):
    with fresh() as project:
        project.write(name, json.dumps(content) + "\n")
        assert run(project, "check") == run(project, "check", "--json") in (0, 1)


@given(st.binary(max_size=4), st.integers(0, len(PROMPT)), st.integers(0, 2))
def test_no_changed_prompt_leaves_a_record_validated(inserted, at, removed):
    prompt = PROMPT.encode()[:at] + inserted + PROMPT.encode()[at + removed :]
    with fresh() as project:
        project.prompt(prompt)
        for axis in FILES:
            project.records(axis, record(axis, waiver={"below_floor_ok": True, "reason": "x"}))
            assert bool(project.judge(axis)[1]["rate_validated"]) == (prompt == PROMPT.encode())


outcomes = st.sampled_from([{"raised": True}, {"raised": False}, {"error": "x"}])
rolls = st.tuples(st.sampled_from("ab"), st.sampled_from([PROMPT, PROMPT, "old"]), outcomes, st.dates())


@given(st.lists(rolls, min_size=6, max_size=20), st.randoms())
def test_rebuild_is_idempotent_and_blind_to_order(rolls, chance):
    common = {"artifact": "safe", "provenance": "imported"}
    lines = [
        json.dumps(common | {"id": f"r{n}", "cell_id": cell, "prompt_sha256": sha(prompt), "time": str(day)} | outcome)
        for n, (cell, prompt, outcome, day) in enumerate(rolls)
    ]
    results = []
    with fresh() as project:
        for _ in range(2):
            project.records("precision")
            project.write("rolls/rev/all.jsonl", "\n".join(lines[:3]))
            project.write("rolls/rev/more.jsonl", "\n".join(lines[1:]))
            for _ in range(2):
                assert run(project, "rebuild") == run(project, "check") == 0
                results.append((project.domain / FILES["precision"]).read_bytes())
            shutil.rmtree(project.domain / "rolls")
            chance.shuffle(lines)
    assert len(set(results)) == 1
