"""`check` in a terminal."""

from collections.abc import Iterator

from rategate.check import Check
from rategate.errors import FOLLOWS, RategateError
from rategate.render.terminal.gate import gate_lines
from rategate.render.terminal.layout import new_failures, pass_or_fail
from rategate.wording import some


def checks_lines(checks: list[Check]) -> Iterator[str]:
    for check in checks:
        yield from _domain_lines(check)
        yield ""
    yield verdict_line(checks)


def _domain_lines(check: Check) -> Iterator[str]:
    yield f"== {check.domain.name} =="
    told: set[RategateError] = set()
    for gate in check.gates:
        if gate.detail:
            yield ""
            yield from gate_lines(gate.detail, check.domain, told, brief=True)
        elif check.diff and gate.name == "diff":
            from rategate.render.terminal.diff import diff_lines  # noqa: PLC0415 (numpy)

            yield ""
            told.update(cause for cause in gate.causes if cause.kind == FOLLOWS)
            yield from diff_lines(check.diff, told)
            yield pass_or_fail(gate.name, gate.passed)
        elif not gate.outside:
            yield from new_failures(gate.causes, told)
            if gate.name == "staged" and gate.passed:
                yield f"warning: {gate.summary}"
            yield pass_or_fail(gate.name, gate.passed)


def verdict_line(checks: list[Check]) -> str:
    failed = [gate.name for gate in checks[0].gates if gate.outside and not gate.passed]
    unrecorded = []
    for check in checks:
        where = f" ({check.domain.name})" if len(checks) > 1 else ""
        failed += [gate.name + where for gate in check.gates if not gate.passed and not gate.outside]
        unrecorded += [name + where for name in check.snapshot.unrecorded()]
    verdict = f"RED, failed: {', '.join(failed)}" if failed else "all deterministic gates green"
    return f"{verdict}; but {some(unrecorded)} has rolls and no record" if unrecorded else verdict
