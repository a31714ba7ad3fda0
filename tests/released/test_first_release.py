"""What users made with the first release still works. `first/` holds what it printed, unchanged."""

import json
import re
from pathlib import Path

import pytest
from kit import holds, record

FIRST = Path(__file__).parent / "first"
FLAGS = {
    "check": "--base --alpha --floor --strict-floor --require-measured --json --junit",
    "gate": "--axis --records --floor --strict-floor --require-measured --json",
    "ledger": "--md --json --check",
    "diff": "--base --detectors --alpha --md --json",
    "report": "--output --floor --base --check",
    "init": "--github",
    "add": "--class --from-fix --repo --path --symbol",
    "roll": "--detector --cell --k --jobs --shard --dry-run",
    "import": "--detector --run --prompt-sha256 --assume-current --pick --create --dry-run",
    "rebuild": "",
}
# Of `varied`, as the first release sealed it, without and with `--base main`.
DIGESTS = {
    (): ("2300e02233ae470858aa9ebe1fe781e83c3b0628e2cf9e921c61e4899ce01d20", "green"),
    ("--base", "main"): ("4958b90d42b0de7fd461e90e0ed4ea6e08964c73128da1f2454340711e846c80", "red"),
}


@pytest.fixture
def varied(project):
    """One of each kind of input, with a drop since the base."""
    project.write("taxonomy.json", {"classes": [{"id": "S1", "title": "One"}, {"id": "S2"}]})
    project.write("solutions/fix/solution.json", {"covers": ["S2"]})
    project.write("solutions/fix/cells/safe.ts", "fine();")
    project.write("detectors/rev/cells/own/canonical.json", {"class": "S1"})
    (project.root / "rules.md").write_text("rule\n")
    project.detector(binds=["../../../../rules.md"])
    project.cell("c", twin=False)
    roll = {"cell_id": "a", "artifact": "vuln", "provenance": "imported", "raised": True}
    lines = [json.dumps(roll | {"id": f"r{n}", "prompt_sha256": record()["measured_against"]}) for n in range(3)]
    project.write("rolls/rev/run.jsonl", "\n".join(lines))
    project.records("recall", record("recall", provenance="imported"))
    project.records("precision", record())
    project.commit()
    project.edit("precision", "a", catches=0, waiver={"below_floor_ok": True, "reason": "known"})
    return project


def test_every_json_key(varied):
    assert holds(varied.json("check", "--base", "main", code=1), json.loads((FIRST / "check.json").read_text()))


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag(project, command):
    assert {"--root", "--domain", *FLAGS[command].split()} <= set(re.findall(r"--[\w-]+", project.run(command, "-h")))


@pytest.mark.parametrize("flags", DIGESTS)
def test_its_verification_record_is_still_up_to_date(varied, tmp_path, flags):
    digest, verdict = DIGESTS[flags]
    (tmp_path / "old.html").write_text(f'<header id="verdict" data-digest="{digest}" data-verdict="{verdict}">')
    assert "is up to date" in varied.run("report", "--check", "--output", tmp_path / "old.html", *flags)
