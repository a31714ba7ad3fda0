"""A diff in the terminal, in Markdown and as JSON."""

import pytest
from kit import record, sha


@pytest.fixture
def branch(project):
    project.measure("one", a_vuln="100", b_vuln="111", a_safe="111", b_safe="111")
    project.commit()
    project.prompt("Catch more.\n")
    return project


def remeasure(project, b_safe):
    project.measure("two", a_vuln="111", b_vuln="111", a_safe="111", b_safe=b_safe)


def test_a_collapse(branch):
    remeasure(branch, "000")
    output = branch.run("check", "--base", "main", code=1)
    assert all(words in output for words in ("b 3/3 -> 0/3", "SUSPECT", "FAIL: diff"))
    recall, precision = branch.json("diff", "--base", "main", code=1)["comparisons"]
    assert (recall["axis"], recall["p_value"], recall["regressed"]) == ("recall", 1, False)
    assert (precision["p_value"], precision["regressed"]) == (pytest.approx(0.05), True)
    assert "look at every SUSPECT cell" in branch.run("diff", "--base", "main", "--alpha", "0.01")


def test_markdown_leads_with_the_verdict(branch):
    remeasure(branch, "000")
    blocks = branch.run("diff", "--base", "main", "--md", code=1).split("\n\n")
    assert blocks[0] == "## FAIL: precision regression"
    assert blocks[2].startswith("| detector rev | before | after | result |")
    assert "| b | rev | precision | 3/3 | 0/3 | SUSPECT |" in "\n".join(blocks[3:]).splitlines()


def test_rising_errors_and_an_accepted_drop_are_listed(branch):
    remeasure(branch, "000e")
    branch.waive("b", reason="worth it", regression_ok=True)
    output = branch.run("diff", "--base", "main")
    for words in ("errors rose from 0 to 1", "1 left out (waived)", "accepted: rev precision (b): 3/3 -> 0/3: worth"):
        assert words in output


def test_a_lost_pair_and_then_a_skipped_one(branch):
    branch.records("recall")
    branch.records("precision")
    branch.measure("two", a_vuln="111", a_safe="111")
    assert [lost["cell_id"] for lost in branch.json("diff", "--base", "main", code=1)["lost"]] == ["b", "b"]
    branch.detector(skip={"b": "the filter blocks it"})
    output = branch.run("check", "--base", "main")
    assert "SKIPPED     1 pair                     b (rev: the filter blocks it)" in output
    assert "dropped: rev recall (b): skipped: the filter blocks it" in output


def test_the_terminal_shows_the_twenty_worst_changes_and_counts_the_rest(project):
    for n in range(25):
        project.cell(f"c{n}")
    project.measure("one", **{f"c{n}_safe": "111" for n in range(25)})
    project.commit()
    project.prompt("Catch more.\n")
    project.measure("two", **{f"c{n}_safe": "000" if n > 4 else "110" for n in range(25)})
    output = project.run("diff", "--base", "main", code=1)
    assert (output.count("0/3    SUSPECT"), "2/3" in output) == (20, False)
    assert output.endswith("... and 5 more\nFAIL: diff\n")


def test_a_restamp_and_an_overruling_in_json(project):
    project.measure("one", b_safe="110")
    project.records("recall", record("recall"))
    project.commit()
    assert project.json("diff", "--base", "main")["overrulings"] == []
    roll = project.rolls()[-1]["id"]
    project.run("overrule", roll, "--as", "clear", "--reason", "why")
    assert [one["roll"] for one in project.json("diff", "--base", "main")["overrulings"]] == [roll]
    project.prompt("new")
    project.edit("recall", "a", measured_against=sha("new"))
    assert project.json("diff", "--base", "main", code=1)["restamped"][0]["cell_id"] == "a"
