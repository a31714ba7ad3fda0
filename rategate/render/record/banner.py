"""The first words of the verification record: green or red, and all that qualifies it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from rategate.check import Check
from rategate.errors import FOLLOWS
from rategate.gate.verdicts import Verdict
from rategate.recount.rechecks import last_recheck
from rategate.render.record.html import BAD, GOOD, items
from rategate.render.record.states import states_of
from rategate.terms import Axis
from rategate.wording import plural, some


def banner(check: Check) -> str:
    failed = [gate for gate in check.gates if not gate.passed]
    if failed:
        verb = "fails" if len(failed) == 1 else "fail"
        title = f"{BAD} RED: {len(failed)} of {len(check.gates)} gates {verb}"
        return f'<div class="verdict red"><strong>{title}</strong>{items([*_causes(check), *_excused(check)])}</div>'
    title = f"{GOOD} GREEN: all {len(check.gates)} gates pass"
    return f'<div class="verdict"><strong>{title}</strong>{items([*_limits(check), *_excused(check)])}</div>'


def _causes(check: Check) -> Iterator[str]:
    """Every cause once: first what cannot be read, then failing records by status over both axes, then the rest."""
    by_status, files = defaultdict(list), {}
    for result in check.snapshot.results:
        files[result.axis] = result.path
        for verdict in chain.from_iterable(result.failures()):
            by_status[verdict.status].append(verdict)
    unreadable = check.snapshot.problems
    others = [cause for gate in check.gates if not gate.detail for cause in gate.causes if cause not in unreadable]
    yield from map(str, unreadable)
    yield from (_group(verdicts, files) for verdicts in by_status.values())
    yield from dict.fromkeys(str(cause) for cause in others if cause.kind != FOLLOWS)


def _group(verdicts: list[Verdict], files: dict[Axis, str]) -> str:
    axes = Counter(verdict.pair.axis for verdict in verdicts)
    detectors = Counter(verdict.pair.detector or "?" for verdict in verdicts)
    cells = some(list(dict.fromkeys(verdict.pair.cell_id or "?" for verdict in verdicts)))
    where = " and ".join(f"{count} on {axis}" for axis, count in axes.items())
    whose = some([f"{name} ({count})" for name, count in detectors.items()], 10)
    reasons = _distinct([verdict.reason for verdict in verdicts])
    fixes = _distinct([verdict.fix for verdict in verdicts])
    paths = " and ".join(f"`{files[axis]}`" for axis in axes)
    what = f"{plural(len(verdicts), 'record')} {verdicts[0].status}, {where}, of {whose}"
    return f"{what}: {reasons}. For {cells}, in {paths}. Fix: {fixes}."


def _distinct(texts: list[str], most: int = 3) -> str:
    distinct = list(dict.fromkeys(texts))
    shown = "; ".join(distinct[:most])
    return f"{shown}; and {len(distinct) - most} more, under Gates" if len(distinct) > most else shown


def _limits(check: Check) -> Iterator[str]:
    if not check.snapshot.rates():
        yield "Nothing is measured yet."
        return
    yield "Every recorded rate belongs to today's prompt, or to its pin. That does not say that the rates are good."
    states = Counter(state for result in check.snapshot.results for state in states_of(result).values())
    if states["below floor"]:
        yield f"{plural(states['below floor'], 'rate')} below the floor of {check.snapshot.policy.floor}."
    if states["pending"]:
        yield f"{plural(states['pending'], 'rate')} pending: not measured yet."


def _excused(check: Check) -> Iterator[str]:
    """What is no part of the verdict: a person's word took it out, or it is not a gate's to judge."""
    recheck = last_recheck(check.domain)
    if recheck and not recheck.passed:
        yield f"The last recheck failed: {recheck.verdict}."
    if diff := check.diff:
        for label, noun, entries in (("accepted", "drop", diff.accepted), ("no longer measured", "pair", diff.dropped)):
            if pairs := {entry.pair for entry in entries}:
                yield f"{plural(len(pairs), noun)} {label}: {some(sorted({pair.cell_id for pair in pairs}))}."
        if any(one.waived for one in diff.noise):
            yield "A rise in noise is accepted."
        if any(one.margin_waived for one in diff.comparisons):
            yield "A margin that did not hold is accepted."
    if check.ledger.overruled:
        yield f"{plural(check.ledger.overruled, 'roll')} overruled by a person."
    if skipped := [pair for result in check.snapshot.results for pair in result.skipped]:
        yield f"{plural(len(skipped), 'pair')} skipped: {some(sorted({pair.cell_id for pair in skipped}))}."
