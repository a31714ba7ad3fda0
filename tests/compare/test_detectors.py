"""`diff --detectors`: which is better?"""

import pytest
from kit import PROMPT, Project, record
from use_cases import refused, words_of

from rategate.compare.diff import in_each_domain


def bring(tmp_path, rows, columns="detector,cell_id,artifact,roll,raised"):
    project = Project(tmp_path / "repo", "security")
    (tmp_path / "r.csv").write_text("\n".join([columns, *(",".join(map(str, row)) for row in rows)]))
    project.bring(tmp_path / "r.csv", create=True, prompt_sha256="a" * 64)
    return project


def between(project, first, second):
    return in_each_domain([project.head()], first, second, 0.05)[project.name]


def test_only_the_cells_of_both_are_compared(project):
    project.detector("next")
    project.prompt(PROMPT, "next")
    assert "no validated cell in common" in words_of(between(project, "rev", "next").causes)
    project.records("precision", record(), record(cell="b"), record(detector="next", catches=0))
    [comparison] = between(project, "rev", "next").comparisons
    assert comparison.detector == "next"
    assert len(comparison.cells) == 1
    assert comparison.regressed
    assert between(project, "next", "rev").passed
    for second, words in (("nope", "no domain has both"), ("rev", "two different")):
        with refused(words, usage=True):
            between(project, "rev", second)


def test_a_far_better_detector_is_called_better_first(tmp_path):
    good = {"A": lambda cell: cell < 3, "B": lambda cell: cell >= 3}
    rows = [(name, f"c{c}", "vuln", n, good[name](c)) for name in "AB" for c in range(30) for n in range(10)]
    project = bring(tmp_path, rows)
    first = project.run("diff", "--detectors", "A", "B", code=1).splitlines()[0]
    assert first == "B against A: recall better, mean change +0.80 (95% +0.57 to +1.00; 3 fell, 27 rose of 30 cells)"
    assert "recall worse" in project.run("diff", "--detectors", "B", "A", "--md", code=1).splitlines()[0]
    [found] = project.json("diff", "--detectors", "A", "B", code=1)["comparisons"]
    assert found["net"] == pytest.approx(0.8)
    assert found["net_interval"] == pytest.approx([0.572, 1], abs=1e-3)


def test_cells_that_share_scans_are_one_block(tmp_path):
    sides = ("A", 3), ("B", 1)
    rows = [(name, f"c{c}", "vuln", n, n < good, n) for name, good in sides for c in range(200) for n in range(4)]
    project = bring(tmp_path, rows, "detector,cell_id,artifact,roll,raised,scan")
    [found] = between(project, "A", "B").comparisons
    assert found.p_value == pytest.approx(17 / 70)
    assert not found.regressed
    assert found.net.low == -1
    assert found.net.high == 1
