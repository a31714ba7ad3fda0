"""`check` and `gate` in a terminal: failures first, and past a screenful only counts."""

from collections.abc import Iterator, Sequence

from rategate.check import Check
from rategate.domain.model import Domain
from rategate.gate.verdicts import GateResult, Verdict
from rategate.render.escape import clip
from rategate.render.lines import FEW, INDENT, MOST, capped, failures, outcome
from rategate.stats.rates import decimal, span
from rategate.terms import MUTANT_NOTE, Axis, Status, natural, pinned_note, plural, some


def check_lines(check: Check) -> Iterator[str]:
    yield f"== {check.domain.name} =="
    for gate in check.gates:
        if gate.detail:
            yield from ("", *gate_lines(gate.detail, check.domain, brief=True))
            continue
        if check.diff and gate.name == "diff":
            from rategate.render.columns import diff_lines

            yield from ("", *diff_lines(check.diff))
        else:
            yield from failures(gate.causes)
        yield outcome(gate.name, gate.passed)


def verdict_line(checks: list[Check], failed_before: Sequence[str]) -> str:
    failed = [*failed_before] + [
        f"{gate.name} ({check.domain.name})" if len(checks) > 1 else gate.name
        for check in checks
        for gate in check.gates
        if not gate.passed
    ]
    return f"RED, failed: {', '.join(failed)}" if failed else "all deterministic gates green"


def gate_lines(result: GateResult, domain: Domain, brief: bool = False) -> Iterator[str]:
    yield f"{result.axis}: {result.path}, floor {result.policy.floor}"
    yield from failures([problem.cause for problem in result.problems])
    groups = result.failures()
    for group in groups[:FEW]:
        yield from capped([_record(verdict, "FAIL") for verdict in group], FEW, "more like these")
        yield from _notes(group[0]) if len(group) == 1 else ()
        yield f"{INDENT}{clip(group[0].reason, 400)}"
        yield f"{INDENT}fix: {group[0].fix}"
    if rest := sum(map(len, groups[FEW:])):
        yield f"{INDENT}... and {plural(rest, 'more failing record')}; --json lists them all"
    yield from _passing(result)
    yield from _pending(result, brief)
    yield from capped([f"warning: {warning}" for warning in result.warnings], FEW)
    yield from _totals(result, domain)
    if result.hard_failure:
        yield f"HARD FAILURE in {result.path}"
    if result.policy.require_measured and result.unmeasured:
        yield result.causes()[-1].message
    yield f"{outcome(f'{result.axis}-gate', result.passed)} ({result.progress})"


def _passing(result: GateResult) -> Iterator[str]:
    rates = [rate for rate in result.rates.values() if not result.fails(rate.verdict)]
    rates.sort(key=lambda rate: (rate.record.rate, -rate.verdict.errors))
    for rate in rates[:MOST]:
        yield _record(rate.verdict, "ok" if rate.verdict.status is Status.OK else "warn")
        yield from _notes(rate.verdict)
    if rest := rates[MOST:]:
        below = sum(rate.verdict.status is Status.BELOW_FLOOR for rate in rest)
        yield f"{INDENT}... and {len(rest) - below} more OK, {below} more BELOW_FLOOR; --json lists them all"


def _pending(result: GateResult, brief: bool) -> Iterator[str]:
    pending = sorted(result.unmeasured.items(), key=lambda item: -item[1])
    tag = "FAIL" if result.policy.require_measured else "pend"
    lines = [
        _line(tag, "UNMEASURED", pair.cell_id, pair.detector + (f", {plural(errors, 'error')}" if errors else ""))
        for pair, errors in pending
    ]
    errored = sum(bool(errors) for _, errors in pending)
    yield from capped(lines, min(MOST, max(3, errored)) if brief else MOST, "more UNMEASURED")


def _totals(result: GateResult, domain: Domain) -> Iterator[str]:
    cells = {pair.cell_id for pair in result.rates}
    classes = sorted({domain.cells[cell].class_id for cell in cells}, key=natural)
    yield f"rate-validated cells   : {len(cells)} (classes: {some(classes, MOST) or 'none'})"
    yield f"rate-pending pairs     : {len(result.unmeasured)}"
    if result.no_twin:
        yield f"cells with no safe twin: {len(result.no_twin)}"
    overall = [
        f"mean of cell rates     : {decimal(found[0])}  {name}, 95% {span(found[1])}, n={standing.routed}"
        for name, standing in result.standings().items()
        if (found := standing.overall)
    ]
    yield from capped(overall, FEW)
    if result.pinned:
        yield pinned_note(result.pinned)
    if result.axis is Axis.PRECISION:
        yield MUTANT_NOTE


def _record(verdict: Verdict, tag: str) -> str:
    record, facts, rate = verdict.record, [verdict.pair.detector or "?"], ""
    if record and not verdict.hard:
        rate = f"rate={decimal(record.rate)} k={record.k} [{record.metric}]  "
        facts += [f"95% {span(record.interval)}", record.provenance]
    facts += ["pinned"] * verdict.pinned + ["waived"] * verdict.waived
    facts += [plural(verdict.errors, "error")] if verdict.errors else []
    return _line(tag, verdict.status, verdict.pair.cell_id or "?", rate + ", ".join(facts))


def _line(tag: str, status: str, cell_id: str, rest: str) -> str:
    return f"[{tag:>4}] {status:<11} {clip(cell_id, 200):<26} {clip(rest, 400)}"


def _notes(verdict: Verdict) -> list[str]:
    return [f"{INDENT}note: {clip(note, 1000)}" for note in verdict.notes]
