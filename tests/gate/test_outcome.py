import pytest

from rategate.gate.evidence import Roll
from rategate.gate.model import CONTROLS, Judgements
from rategate.gate.outcome import control_doubt, outcome
from rategate.gate.rules import Finding

FINDINGS = (Finding("a slow loop"), Finding("runQuery is injectable"))


@pytest.mark.parametrize(
    ("side", "said", "rule", "kind", "matched", "why"),
    [
        ("vuln", {"findings": FINDINGS}, "runquery", "good", (1,), "matches"),
        ("safe", {"findings": FINDINGS}, "runquery", "bad", (1,), "matches"),
        ("safe", {"findings": FINDINGS}, "other", "good", (), "no finding matches"),
        ("vuln", {"findings": ()}, "other", "bad", (), "no findings"),
        ("safe", {"findings": ()}, None, "error", (), "canonical_symbol"),
        ("safe", {"raised": True}, None, "bad", (), "verdict"),
        ("safe", {"error": "timed out"}, "other", "error", (), "timed out"),
    ],
)
def test_an_outcome_says_why(side, said, rule, kind, matched, why):
    found = outcome(
        Roll(id="r", cell_id="a", artifact=side, provenance="rolled", prompt_sha256="0" * 64, **said),
        rule,
        Judgements(),
    )
    assert (found.kind, found.matched) == (kind, matched)
    assert why in found.why


@pytest.mark.parametrize("control", CONTROLS)
def test_a_wrong_answer_to_a_control_is_a_doubt_that_names_it(control):
    doubt = control_doubt(CONTROLS | {control: not CONTROLS[control]}, Judgements())
    assert doubt.is_failed_control
    assert doubt.endswith(control)


def test_a_control_that_was_not_asked_has_not_failed():
    assert not control_doubt({}, Judgements()).is_failed_control
    assert control_doubt(CONTROLS, Judgements()) is None
