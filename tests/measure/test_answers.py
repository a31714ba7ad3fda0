import json

import pytest
from kit import SHARED, needs_shared

from rategate.domain.adapters.base import Adapter
from rategate.domain.rules import Finding, Match, raises
from rategate.measure.answers import read_answer

SARIF = Adapter(output="sarif")
VERDICT = Adapter(output="verdict", raised="VULNERABLE", clear="CLEAN")


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ('[{"a": {"b": ["x"]}, "line": 3}]', None),
        ('{"findings": ["x"], "error": null}', None),
        ('Here:\n```ts\nrun();\n```\nSo:\n```json\n["x"]\n```\nDone.', None),
        ('```\r\n["x"]\r\n```\r\n', None),
        ('So: ```json ["x"] ```', None),
        ('{"result": "```json\\n[\\"x\\"]\\n```"}', "result"),
        ('{"a": {"b": {"findings": ["x"]}}}', "a.b"),
    ],
)
def test_findings_are_read(text, path):
    assert read_answer(text, Adapter(output_path=path)) == (Finding("x"),)


@pytest.mark.parametrize(
    ("text", "adapter", "cause"),
    [
        ("{}", Adapter(), "neither"),
        ("null", Adapter(), "neither"),
        ("[1]", Adapter(), "neither"),
        ('{"findings": null}', Adapter(), "neither"),
        ('{"findings": ["x"], "findings": []}', Adapter(), "no JSON"),
        ("[{}]", Adapter(), "empty finding"),
        ('{"findings": [], "status": "timeout"}', Adapter(), "own failure"),
        ('{"findings": [], "analysis_summary": {"error": "down"}}', Adapter(), "own failure"),
        ('[{"error": "quota", "code": 429}]', Adapter(), "own failure"),
        ('{"findings": [], "errors": ["parse"]}', Adapter(), "own failure"),
        ('```json\n[]\n```\n```json\n["x"]\n```', Adapter(), "several"),
        ('```json\n[]\n```\n```json\n["x", \n```', Adapter(), "cut off"),
        ('```json\n[]\n```\n```json\n["x", ', Adapter(), "never closed"),
        ('{"is_error": true, "result": "[]"}', Adapter(output_path="result"), "own failure"),
        ("[]", Adapter(output_path="result"), "no `result`"),
        ("[" * 100_000, Adapter(), "no JSON"),
        ("VULNERABLE or CLEAN", VERDICT, "both"),
        ("maybe", VERDICT, "neither"),
        ('{"error": "could not CLEAN up"}', VERDICT, "own failure"),
        ('{"runs": []}', SARIF, "no run"),
        ('{"runs": [{"tool": {}}]}', SARIF, "no `results`"),
        ("[]", SARIF, "not SARIF"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_unusable_answer_is_an_error(text, adapter, cause):
    with pytest.raises(ValueError, match=cause):
        read_answer(text, adapter)


@pytest.mark.parametrize(
    ("rule", "raised"),
    [
        ("FINDUSER", True),
        ("message", False),
        (Match(patterns=["xss", "sql inj"]), True),
        (Match(rules=["sqli"], cwe=["CWE-089"]), True),
        (Match(rules=["sqli"], cwe=[8]), False),
        (Match(rules=["qli"]), False),
    ],
)
def test_a_rule_holds_by_every_key_and_any_entry(rule, raised):
    [finding] = read_answer('[{"message": "SQL injection in findUser", "rule": "pack.sqli", "cwe": 89}]', Adapter())
    assert raises(finding, rule) is raised


def test_sarif_rules_by_index_in_an_extension():
    rule = {"id": "R1", "messageStrings": {"m": {"text": "in {0}"}}, "properties": {"tags": ["external/cwe/cwe-079"]}}
    result = {"rule": {"index": 0, "toolComponent": {"index": 0}}, "message": {"id": "m", "arguments": ["render"]}}
    results = [result | {"suppressions": [{"status": "rejected"}]}, result | {"kind": "pass"}]
    log = {"runs": [{"tool": {"driver": {}, "extensions": [{"rules": [rule]}]}, "results": results}]}
    assert read_answer(json.dumps(log), SARIF) == (Finding("in render\nR1", "R1", (79,)),)


@needs_shared
@pytest.mark.parametrize(
    ("name", "cwes"),
    [
        ("bandit-vuln", [89]),
        ("semgrep-vuln", [89]),
        ("bandit-safe", []),
        ("semgrep-safe", []),
        ("semgrep-suppressed", []),
        ("codeql-trimmed", [22, 79, 89]),
    ],
)
def test_real_sarif(name, cwes):
    findings = read_answer((SHARED / "sarif" / f"{name}.sarif").read_text(), SARIF)
    assert sorted(finding.cwe[0] for finding in findings) == cwes


@needs_shared
@pytest.mark.parametrize("name", ["bandit-broken", "semgrep-badrule", "spotbugs-failed-trimmed"])
def test_real_sarif_of_a_failed_scan(name):
    with pytest.raises(ValueError, match="the scan reports"):
        read_answer((SHARED / "sarif" / f"{name}.sarif").read_text(), SARIF)
