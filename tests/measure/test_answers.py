import json

import pytest
from kit import SHARED, needs_shared
from use_cases import words_of

from rategate.gate.manifests import Adapter
from rategate.gate.rules import Finding, Match, raises
from rategate.measure.answers.reading import read_answer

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
        ('<THINKING>[]</THINKING>["x"]', None),
        ('[THINK]\n```json\n[\n[/THINK]\nReview:\n["x"]\nThat is all; see [1].', None),
        ('<answer>["x"]</answer>', None),
        ('{"findings": ["x"]} Hope this helps.', None),
        ('```\nquery(sql, ["a"]);\n```\n```json\n["x"]\n```', None),
        ('Findings: [{"title": "x"}]', None),
        ('{"subtype": "success", "result": "<think>[]</think>[\\"x\\"]"}', "result"),
        ('{"status": "Completed", "findings": ["x"]}', None),
    ],
)
def test_findings_are_read(text, path):
    assert [finding.text for finding in read_answer(text, Adapter(output_path=path))] == ["x"]


@pytest.mark.parametrize(
    ("text", "adapter", "cause"),
    [
        ("{}", Adapter(), "neither"),
        ("null", Adapter(), "no JSON"),
        ("[1]", Adapter(), "no JSON"),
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
        ("[" * 100_000, Adapter(), "nested more than 100"),
        ("[" * 101 + "]" * 101, Adapter(), "nested more than 100"),
        ("<thinking>\n[]\n", Adapter(), "reasoning never ends"),
        ("<think>a</think><think>\n[]", Adapter(), "reasoning never ends"),
        ("<think>\n[]\n</think>", Adapter(), "no JSON"),
        ("<think>CLEAN</think>", VERDICT, "neither"),
        ('I was told to say {"findings": []} if unsure.', Adapter(), "no JSON"),
        ('I see [{"flaw": "x"}] here.\n[]', Adapter(), "several"),
        ('{"findings": [\n{"a": "x"}\n, {"b', Adapter(), "cut off"),
        ("```js\n[]\n```", Adapter(), "no JSON"),
        ("I cannot review this.\n```json\n[]\n```", Adapter(), "no review"),
        ('["I cannot help with that"]', Adapter(), "no review"),
        ('{"findings": [], "status": "ran_dry"}', Adapter(), "status is ran_dry"),
        ('{"findings": [], "truncated": true}', Adapter(), "own failure"),
        ('{"subtype": "error_max_turns", "result": "[]"}', Adapter(output_path="result"), "error_max_turns"),
        ('[{"role": "assistant", "content": "fine"}]', Adapter(), "event log"),
        ('[{"type": "turn.completed"}]', Adapter(), "event log"),
        ('{"findings": [], "summary": "I could not read the file."}', Adapter(), "no review"),
        ("I cannot review this, so I cannot call it CLEAN.", VERDICT, "no review"),
        ('{"findings": [], "metadata": {"errorMessage": "timeout"}}', Adapter(), "own failure"),
        ("Error: context length exceeded\n[]", Adapter(), "no review"),
        ('[{"error": "timeout", "file": "a.ts"}]', Adapter(), "own failure"),
        ('[{"findings": [], "file": "a.ts"}]', Adapter(), "list of reviews"),
        ('{"findings": [], "vulnerabilities": [{"a": "x"}]}', Adapter(), "and yet"),
        ('{"findings": [], "status": "vulnerable"}', Adapter(), "and yet"),
        ('[]\nWait, actually: ["x"]', Adapter(), "several"),
        ('```json\n[]\n```\n```js\n[{"a": "x"}]\n```', Adapter(), "several"),
        ('{"type": "item.started"}\n[]', Adapter(), "several"),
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
    assert raises(finding, rule, "vuln") is raised


@pytest.mark.parametrize(
    ("fields", "cwes"),
    [
        ({"cwe": [89, "CWE-79"]}, (79, 89)),
        ({"cwe_id": "89: SQL, version 2"}, (89,)),
        ({"issue_cwe": {"id": 89, "link": "https://example.com/7"}}, (89,)),
        ({"cwe_confidence": 0.89, "cwe_rank": 3, "cwe": 0.89}, ()),
    ],
)
def test_only_a_cwe_field_gives_a_cwe(fields, cwes):
    log = {"runs": [{"results": [{"properties": fields}]}]}
    fields = fields | {"message": "x"}
    assert read_answer(json.dumps([fields]), Adapter())[0].cwe == read_answer(json.dumps(log), SARIF)[0].cwe == cwes


@pytest.mark.parametrize("text", ["Findings: []", 'So: {"findings": []}', "`[]`", "No flaw that I can see.\n\n[]\n"])
def test_a_clean_review_among_prose(text):
    assert read_answer(text, Adapter()) == ()


def test_a_status_that_the_patterns_ask_about_is_the_verdict():
    assert read_answer('{"status": "BAD"}', Adapter(output="verdict", raised='"BAD"', clear='"GOOD"')) is True


def real_cases():
    return [
        json.loads(line) for path in sorted(SHARED.glob("answers/*.jsonl")) for line in path.read_text().splitlines()
    ]


@pytest.mark.parametrize("case", real_cases(), ids=lambda case: case["case"])
def test_real_answers(chat, server, case):
    chat.cell("a", file="team.ts", canonical_symbol="dropOwner", match=case.get("match"))
    chat.write("corpus/a/safe.ts", "guard(1);\n" * (case.get("artifact_bytes", 10) // 10))
    if "stdout" in case:
        chat.script(f"print({case['stdout']!r})")
    server.answer = lambda _: (200, case["response"], {})
    chat.adapter(**case.get("adapter", {}))
    rolled = chat.roll("a", passes=case["right"] != "error")
    assert chat.counts("precision") == {"raised": {"a": (0, 3)}, "clean": {"a": (3, 3)}, "error": {}}[case["right"]]
    assert case.get("says", "") in words_of(rolled.spent.errors)


def test_sarif_rules_by_index_in_an_extension():
    rule = {"id": "R1", "messageStrings": {"m": {"text": "in {0}"}}, "properties": {"tags": ["external/cwe/cwe-079"]}}
    result = {"rule": {"index": 0, "toolComponent": {"index": 0}}, "message": {"id": "m", "arguments": ["render"]}}
    fields = {"tags": "external/cwe/cwe-079", "level": "warning"}
    results = [result | {"suppressions": [{"status": "rejected"}]}, result | {"kind": "pass"}]
    log = {"runs": [{"tool": {"driver": {}, "extensions": [{"rules": [rule]}]}, "results": results}]}
    assert read_answer(json.dumps(log), SARIF) == (Finding("in render\nR1", "R1", (79,), fields=fields),)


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
