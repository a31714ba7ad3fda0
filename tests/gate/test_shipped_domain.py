"""The only test file that reads domains/security. Delete it when you replace that folder."""

import shutil

import pytest
from kit import CHECKOUT, Project


@pytest.fixture
def shipped(tmp_path):
    if not (CHECKOUT / "domains/security/detectors/baseline").is_dir():
        pytest.skip("the shipped domain was replaced")
    project = Project(tmp_path, "security")
    shutil.copytree(CHECKOUT / "domains/security", project.domain, ignore=shutil.ignore_patterns("*.prompt.txt"))
    return project


def test_exactly_two_counts(shipped):
    assert shipped.counts("precision") == {"S2-team-owner-invariant": (3, 3)}
    assert shipped.counts("recall") == {"S2-role": (3, 9)}
    output = shipped.run("check", "--strict-floor")
    for line in (
        "[  ok] OK          S2-team-owner-invariant    rate=1.000 k=3 [anti-canary-green-rate]  "
        "baseline, 95% 0.44-1.00, transcribed, pinned",
        "rate-validated cells   : 1 (classes: S2)",
        "PASS: recall-gate (1 of 19 measured)",
        "PASS: precision-gate (1 of 17 measured)",
    ):
        assert line in output.splitlines()


def test_the_ledger(shipped):
    grades = [row["discriminator_tested"] for row in shipped.json("ledger")["classes"]]
    assert grades == ["present", "measured", *["present"] * 8, "none"]


def test_any_prompt_file_makes_both_gates_stale(shipped):
    prompt = shipped.write("detectors/baseline/baseline.prompt.txt", "anything")
    assert shipped.run("check", code=1).endswith("RED, failed: recall-gate, precision-gate\n")
    assert shipped.statuses("recall") == shipped.statuses("precision") == ["STALE"]
    prompt.unlink()
    shipped.run("check")
