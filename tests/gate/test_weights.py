"""The judge's stored verdicts on findings: when they count, and what they leave alone."""

import pytest

from rategate.cli.prune import prune
from rategate.gate.evidence import encode
from rategate.gate.model import WEIGH_CONTROL, Judgement, Weight, short_hash
from rategate.gate.terms import Axis, Pair
from rategate.gate.tree import Tree

RAISES, NIT = "runQuery is injectable", "a clearer name would help"
TWIN, FLAW = Pair("rev", "a", Axis.PRECISION), Pair("rev", "a", Axis.RECALL)


@pytest.fixture
def rolled(project):
    """Every roll, on both sides, raises the flaw and makes one other remark."""
    project.script(f"import json; print(json.dumps({[RAISES, NIT]}))")
    project.roll("a")
    project.write("judge.json", {"adapter": {"type": "openai", "model": "m"}})
    return project


def control(project, passed=True):
    line = Judgement(project.head().domain.judge.hashes["weigh"], findings=(WEIGH_CONTROL,), matches=(0,) * passed)
    project.write("judgements/0.jsonl", encode([line]))


def weigh(project, file, verdicts):
    """Store verdicts on the findings of the safe twin."""
    domain = project.head().domain
    line = Judgement(
        domain.judge.hashes["weigh"],
        artifact=domain.cells["a"].artifact_sha256(Axis.PRECISION),
        findings=tuple(map(short_hash, verdicts)),
        verdicts=tuple(map(Weight, verdicts.values())),
    )
    return project.write(f"judgements/{file}.jsonl", encode([line]))


def worth(project, pair=TWIN):
    verdicts = project.head().counts.rolled[pair].marks[0].outcome.worth
    return {position: verdict for position, verdict in enumerate(verdicts) if verdict}


def test_a_verdict_counts_for_its_artifact_once_the_control_has_passed(rolled):
    weigh(rolled, "1", {NIT: "minor"})
    assert worth(rolled) == {}
    control(rolled, passed=False)
    assert worth(rolled) == {}
    assert rolled.check().passed
    control(rolled)
    assert worth(rolled) == {1: "minor"}
    assert worth(rolled, FLAW) == {}
    rolled.write("judge.json", {"adapter": {"type": "openai", "model": "another"}})
    assert worth(rolled) == {}
    assert rolled.check().passed


def test_when_two_branches_weighed_one_finding_the_earlier_holds(rolled):
    control(rolled)
    weigh(rolled, "2", {NIT: "real", RAISES: "false"})
    weigh(rolled, "1", {NIT: "minor"})
    assert worth(rolled) == {0: "false", 1: "minor"}


@pytest.mark.parametrize(
    ("verdicts", "in_doubt"), [({RAISES: "real"}, True), ({RAISES: "false", NIT: "real"}, False), ({}, False)]
)
def test_a_real_finding_puts_a_twin_in_doubt_and_changes_no_count(rolled, verdicts, in_doubt):
    control(rolled)
    weigh(rolled, "1", verdicts)
    tally = rolled.head().counts.rolled[TWIN]
    assert tally.in_doubt is in_doubt
    assert tally.counts == "0/3"
    assert rolled.check().passed


@pytest.mark.parametrize("edit", [('"minor"', '"fine"'), ('{"verdict":"minor"}', "")])
def test_a_damaged_verdict_is_an_error(rolled, edit):
    path = weigh(rolled, "1", {NIT: "minor"})
    path.write_text(path.read_text().replace(*edit))
    assert "line 1 is not a judgement" in rolled.why_red()


def test_prune_keeps_the_control_and_the_verdicts_on_rolls_that_stay(rolled):
    control(rolled)
    weigh(rolled, "1", {NIT: "minor"})
    weigh(rolled, "2", {"what no stored roll says": "minor"})
    rolled.commit()
    assert prune(Tree(rolled.root), "sec", None, False).deleted == ["domains/sec/judgements/2.jsonl"]
    assert worth(rolled) == {1: "minor"}
