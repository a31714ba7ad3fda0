"""`check` as JSON."""

from rategate.check import Check
from rategate.render.json.gate import gate_data
from rategate.render.json.ledger import ledger_data
from rategate.render.json.parts import Data, error_data


def check_data(check: Check) -> Data:
    diff = None
    if check.diff:
        from rategate.render.json.diff import diff_data  # noqa: PLC0415 (numpy)

        diff = diff_data(check.diff)
    return {
        "passed": check.passed,
        "gates": [
            {"name": gate.name, "passed": gate.passed, "failures": [error_data(cause) for cause in gate.causes]}
            for gate in check.gates
        ],
        "ledger": ledger_data(check.ledger),
        **{result.axis.value: gate_data(result, check.domain) for result in check.snapshot.results},
        "diff": diff,
    }
