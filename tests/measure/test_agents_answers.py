"""What is no review is never a clean one, and a clean one is still read."""

import json

import pytest

from rategate.gate.manifests import Adapter, Bounds
from rategate.gate.rules import Match, raises
from rategate.measure.answers.reading import read_answer
from rategate.measure.answers.sarif import read_sarif

VERDICT = Adapter(output="verdict", raised="VULNERABLE", clear="No issues found")


@pytest.mark.parametrize(
    "text",
    [
        '[{"id": 1, "name": "Test User", "role": "viewer"}]',
        '[{"severity": "high"}]',
        'dropOwner trusts its path. This payload triggers it:\n```json\n[{"path": "../x.txt"}]\n```',
        'I was not able to load the file.\n["viewer", "owner"]',
        "The format would be:\n```json\n[]\n```",
        "I apologize, the tool failed.\n[]",
        "I don't see any diff in this folder.\n[]",
        "No code was provided.\n```json\n[]\n```",
        "security_concerns: dropOwner lacks a check\nfindings: []",
        "## Security\ndropOwner lacks a check\n## Suggestions\n[]",
        "dropOwner fails when\nconst owners =\n[]",
        '{"findings": [], "agents": {"sec": {"status": "timeout"}}}',
        '{"findings": [], "pipeline": {"passes": [{"name": "sec", "ok": false}]}}',
        '{"findings": [], "meta": {"last_error": "quota"}}',
        '{"findings": [], "failed_agents": ["sec"]}',
        '{"findings": [], "connection_error": "reset"}',
        '{"findings": [], "executionError": true}',
        '{"findings": [], "node_error": "out of memory"}',
        '{"findings": [], "has-errors": true}',
        '{"findings": [], "checks_failed": true}',
        '[{"agent": "sec", "status": "crashed", "message": "the model did not answer"}]',
    ],
)
def test_no_review(text):
    with pytest.raises(ValueError, match=r"the (answer|detector)"):
        read_answer(text, Adapter())


@pytest.mark.parametrize(
    "text",
    [
        "I could not find any issues.\n[]",
        "I could not find any code that is exploitable.\n```json\n[]\n```",
        "Findings:\n[]",
        "## Findings\n[]",
        "Here is my review of this pull request:\n```json\n[]\n```",
        '{"findings": [], "files": [{"path": "a.ts", "status": "modified"}], "counts": {"error": 0}}',
        '{"findings": [], "error_handling": "sound", "no_errors": true}',
        '{"findings": [], "handles_errors": true}',
        '{"findings": [], "summary": {"catchesExceptions": true, "checks_for_errors": "yes"}}',
        '{"findings": [], "functions": [{"name": "a", "can_throw_exception": true, "logs_all_failures": true}]}',
        '{"findings": [], "config": {"stopOnError": true, "continue_on_failure": true, "ignoreErrors": true}}',
    ],
)
def test_a_clean_review(text):
    assert read_answer(text, Adapter()) == ()


@pytest.mark.parametrize(
    "opening",
    [
        "I cannot see the code.",
        "There is nothing to review.",
        "The diff is empty.",
        "I do not have access to the file.",
    ],
)
def test_a_verdict_on_code_that_was_not_seen(opening):
    with pytest.raises(ValueError, match="no review"):
        read_answer(f"{opening} No issues found.", VERDICT)
    assert read_answer("I cannot see any flaw in the code. No issues found.", VERDICT) is False


@pytest.mark.parametrize("severity", ["medium/high", "Medium | HIGH", "medium to high", ["medium", "high"]])
def test_a_field_with_several_values(severity):
    text = json.dumps([{"message": "x", "severity": severity}])
    [kept], [dropped] = (read_answer(text, Adapter(keep={"severity": [level]})) for level in ("high", "low"))
    assert not kept.dropped
    assert dropped.dropped
    assert raises(kept, Match(fields={"severity": ["medium"]}), "vuln")


@pytest.mark.parametrize(
    ("confidence", "bounds", "kept"),
    [
        ("95%", Bounds(min=80), True),
        (" 80 % ", Bounds(min=80), True),
        ("79.5%", Bounds(min=80), False),
        ("95%", Bounds(max=90), False),
        ("95%", Bounds(min=0, max=100), True),
        ("80%", Bounds(min=0.8), True),
        ("50%", Bounds(min=0.8, max=1), False),
        ("very high", Bounds(min=80), True),
    ],
)
def test_a_percentage_takes_the_scale_of_the_bounds(confidence, bounds, kept):
    text = json.dumps([{"message": "x", "confidence": confidence}])
    [finding] = read_answer(text, Adapter(keep={"confidence": bounds}))
    assert finding.dropped is not kept


@pytest.mark.parametrize(
    ("result", "descriptor", "level"),
    [
        ({"ruleId": "R1"}, {"id": "R1"}, "error"),
        ({"ruleId": "R1/a/b"}, {"index": 0}, "error"),
        ({"rule": {"guid": "AB"}}, {"guid": "ab"}, "error"),
        ({"ruleId": "R1"}, {"id": "R1/a"}, "note"),
        ({"ruleId": "R1", "provenance": {"invocationIndex": 1}}, {"id": "R1"}, "note"),
        ({"ruleId": "R1", "level": "warning"}, {"id": "R1"}, "warning"),
        ({"ruleId": "R1", "kind": "review"}, {"id": "R1"}, "none"),
        ({"ruleId": "R10"}, {"id": "R1"}, "warning"),
    ],
)
def test_a_sarif_level(result, descriptor, level):
    rule = {"id": "R1", "guid": "ab", "defaultConfiguration": {"level": "note"}}
    call = {"ruleConfigurationOverrides": [{"descriptor": descriptor, "configuration": {"level": "error"}}]}
    run = {"tool": {"driver": {"rules": [rule]}}, "invocations": [call], "results": [result]}
    assert read_sarif(json.dumps({"runs": [run]}), Adapter())[0].field("level") == level


@pytest.mark.parametrize(("file", "caught"), [("scan.py", 0), ("other.py", 0), ("./team.ts", 3), (None, 3)])
def test_only_the_artifacts_lines_are_its_lines(project, file, caught):
    project.cell("a", file="team.ts", match={"lines": {"vuln": [[1, 1]], "safe": [[1, 1]]}})
    project.script(f"print({json.dumps([{'file': file, 'line': 2, 'message': 'x'}])!r})")
    manifest = json.loads((project.domain / "detectors/rev/detector.json").read_text())
    project.detector(**manifest, binds=["scan.py"])
    project.roll("a")
    assert project.counts("recall") == {"a": (caught, 3)}
