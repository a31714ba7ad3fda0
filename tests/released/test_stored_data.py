"""What users have stored must open in every later release. Never update a value here: migrate instead."""

import json

import jsonschema
import pytest
from kit import CHECKOUT, record

from rategate.tasks import all_schemas

PROMPT = "fe6be67aa2885a965dc3fcafc33a83d7e63ea9d0bf5683f777086c22bcbf97d8"
ARTIFACT = "2f83264f9412b05e857cb89f7d5b48d3f0f18e69924894a4aaf0ec2ebdd961af"
FOLDER = "b0b377f62d4c779c1f2830d3089f93e1fef6b49aaea774a74d2f6a73c75f3a7b"
SETTINGS = {
    "openai": "bcbb1c9faa25acf0c1985271694ae315d94522bceda0367b4cba3552a2d982b7",
    "command": "041397f5ba05835aecc8468e50d6cdb8d9348d452dac601bceef81a148142ae7",
}
ADAPTERS = {
    "openai": {"type": "openai", "model": "m", "params": {"temperature": 0.7, "stop": ["é"]}, "output_path": "r"},
    "command": {
        "type": "command",
        "command": ["x", "{path}"],
        "version": "1",
        "output": "verdict",
        "raised": "Y",
        "clear": "N",
    },
}


@pytest.mark.parametrize("kind", ADAPTERS)
def test_golden_hashes_and_evidence(project, kind):
    project.write("detectors/rev/rules.md", "rule\n")
    project.detector(binds=["rules.md"], adapter=ADAPTERS[kind])
    for name in ("vuln.ts", "safe.ts"):
        (project.domain / "corpus/b" / name).unlink()
    project.write("corpus/b/safe/src/é.ts", "one\n")
    lines, records = [], []
    for cell, artifact in (("a", ARTIFACT), ("b", FOLDER)):
        hashes = {"artifact_sha256": artifact, "settings_sha256": SETTINGS[kind], "provenance": "rolled"}
        records.append(record(cell=cell, catches=2, measured_against=PROMPT, **hashes))
        outcomes = [
            {"findings": []},
            {"findings": [{"text": "runQuery", "cwe": [89]}]},
            {"raised": False},
            {"error": "x"},
        ]
        for n, outcome in enumerate(outcomes):
            lines.append(
                {"id": f"{cell}{n}", "cell_id": cell, "artifact": "safe", "prompt_sha256": PROMPT} | hashes | outcome
            )
    project.write("rolls/rev/run.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    project.records("precision", *records)
    assert project.statuses() == ["OK", "OK"]


def test_an_imported_roll_keeps_its_identity(project):
    project.measure("one", a_safe="1")
    [roll] = project.rolls()
    assert (roll["id"], roll["source"]) == ("5e4cc7f9a43175c3c38d134a6f356cd8", "a47df23050175cd0")


def test_the_committed_schemas_are_current():
    committed = {path.name: json.loads(path.read_text()) for path in (CHECKOUT / "docs/schemas").iterdir()}
    assert committed == json.loads(json.dumps(all_schemas())), "run `invoke schemas`"


def test_the_schemas_take_real_files_and_refuse_bad_ones():
    schemas, example = all_schemas(), CHECKOUT / "docs/example/domains/python"
    places = {"records": "recall/*.json", "canonical": "corpus/*/*.json", "detector": "detectors/*/*.json"}
    for name, pattern in places.items():
        jsonschema.validate(json.loads(next(example.glob(pattern)).read_text()), schemas[f"{name}.schema.json"])
    line = next(example.glob("rolls/*/*.jsonl")).read_text().splitlines()[0]
    jsonschema.validate(json.loads(line), schemas["roll.schema.json"])
    with pytest.raises(jsonschema.ValidationError, match="integer"):
        jsonschema.validate({"schema": "recall-records/v1", "records": [record(k="3")]}, schemas["records.schema.json"])
