import pytest

from rategate.gate.evidence import Roll
from rategate.gate.model import Judgements
from rategate.gate.outcome import outcome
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
