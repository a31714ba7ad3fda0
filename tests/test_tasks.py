"""The Invoke tasks, as processes."""

import json
from xml.etree import ElementTree

import pytest
from kit import record


def with_test(project, passes):
    (project.root / "test_one.py").write_text(f"def test_one():\n    assert {passes}\n")


@pytest.mark.parametrize(("first", "code"), [("PASS", 0), ("FAIL", 1)])
def test_check_runs_pytest_and_then_five_gates(project, first, code):
    with_test(project, not code)
    lines = project.invoke("check", code=code).stdout.splitlines()
    outcomes = [line[:4] for line in lines if line.startswith(("PASS: ", "FAIL: "))]
    assert (outcomes, "pytest" in lines[-1]) == ([first, *["PASS"] * 5], bool(code))


def test_a_pytest_failure_is_in_the_json_and_the_junit(project, tmp_path):
    with_test(project, False)
    found = json.loads(project.invoke("check", "--json", "--junit", tmp_path / "j.xml", code=1).stdout)["sec"]
    assert (found["passed"], [gate["name"] for gate in found["gates"] if not gate["passed"]]) == (False, ["pytest"])
    assert ElementTree.parse(tmp_path / "j.xml").find(".//testcase[@name='pytest']/failure") is not None


@pytest.mark.parametrize(
    "args", [("check", "--base", ""), ("check", "--base="), ("report", "--base", ""), ("precision", "--floor", "")]
)
def test_an_empty_value_is_wrong_usage(project, args):
    assert args[1].rstrip("=") in project.invoke(*args, code=2).stderr


def test_precision_and_recall_judge_their_own_file(project):
    project.records("precision", record(catches=1))
    assert "PASS: precision-gate (1 of 2 measured)" in project.invoke("precision").stdout
    project.invoke("precision", "--strict-floor", code=1)
    assert list(json.loads(project.invoke("recall", "--strict-floor", "--json").stdout)["sec"]) == ["recall"]


def test_ledger(project):
    project.records("precision", record(catches=1))
    assert "| S1 | 1 | thin | llm | measured 1/3 |" in project.invoke("ledger", "--md").stdout
    project.detector(covers=["S1"])
    project.invoke("ledger", "--check", code=1)


def test_report(project):
    project.invoke("report", "--check", code=1)
    assert "wrote docs/validation/sec.html: green" in project.invoke("report").stdout
    project.invoke("report", "--check")
