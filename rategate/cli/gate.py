"""`rategate gate`: give each record of the rate files its verdict.

Failures come first, and a reason that several records share is printed once. Past a screenful there are only
counts, since a domain can have thousands of records; `--json` has them all. `check` prints the same lines, but
gives healthy records as a count.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.settings import carried_note
from rategate.gate.snapshot import take, validate_named_file
from rategate.gate.terms import MUTANT_NOTE, Axis, Status, decimal, natural, pinned_note, plural, some, span
from rategate.gate.tree import Tree
from rategate.gate.verdicts import GateResult, Policy, Rate, Verdict
from rategate.report.document import FEW, INDENT, MOST, capped, clip, new_failures, pass_or_fail
from rategate.report.json_forms import Data, gate_data
from rategate.report.notes import marks_of

MARKS = "pinned", "carried", "waived"


def flags(parser: ArgumentParser) -> None:
    options.axis(parser, "check this axis alone (default: both)")
    parser.add_argument("--records", metavar="FILE", type=Path, help="check this rate file instead")
    options.policy(parser)


def run(tree: Tree, args: Namespace) -> int:
    policy = Policy(args.floor, args.strict_floor, args.require_measured)
    if args.records:
        for other in Axis:
            if args.records.name == other.filename and args.axis not in (None, other):
                raise UsageError(f"{args.records} is not a {args.axis} file")
        gated = [gate_file(tree, args.records, args.domain, policy)]
    else:
        heads = [take(tree, name, policy) for name in tree.pick(args.domain)]
        gated = [(head.domain, result) for head in heads for result in head.results if args.axis in (None, result.axis)]
    if args.json:
        data: Data = {}
        for one, result in gated:
            data.setdefault(one.name, {})[result.axis.value] = gate_data(result, one)
        console.write_json(data[one.name][result.axis.value] if args.records else data)
    else:
        told: set[RategateError] = set()
        for number, (one, result) in enumerate(gated):
            if number:
                console.say([""])
            console.say(gate_lines(result, one, told))
    return int(not all(result.passed for _, result in gated))


def gate_file(tree: Tree, path: Path, name: str | None, policy: Policy) -> tuple[Domain, GateResult]:
    """Validate a rate file against the domain that holds it. A file elsewhere needs a single or a named domain."""
    for known in tree.pick(name):
        if path.resolve().is_relative_to(tree.root / "domains" / known):
            name = known
    domain = load_domain(tree, tree.pick_one(name))
    return domain, validate_named_file(path, domain, policy)


def gate_lines(result: GateResult, domain: Domain, told: set[RategateError], brief: bool = False) -> Iterator[str]:
    yield f"{result.axis}: {result.path}, floor {result.policy.floor}"
    yield from new_failures(result.problems, told)
    if following := sum(verdict.follows for verdict in result.failing):
        yield f"{INDENT}until that is mended, {plural(following, 'record')} cannot be checked"
    groups = result.failures()
    for group in groups[:FEW]:
        yield from capped([_record(verdict, "FAIL") for verdict in group], FEW, "more like these")
        if len(group) == 1:
            yield from _notes(group[0])
        yield f"{INDENT}{clip(group[0].reason, 400)}"
        yield f"{INDENT}fix: {group[0].fix}"
    if rest := sum(map(len, groups[FEW:])):
        yield f"{INDENT}... and {plural(rest, 'more failing record')}; --json lists them all"
    yield from _passing(result, brief)
    if result.readable:
        yield from _pending(result, brief)
    skipped = [_line("skip", "SKIPPED", p.cell_id, f"{p.detector}: {why}") for p, why in result.skipped.items()]
    yield from capped(skipped, MOST, "more SKIPPED")
    yield from capped([f"warning: {warning}" for warning in result.warnings], FEW)
    yield from _totals(result, domain, brief)
    if result.hard_failure:
        yield f"HARD FAILURE in {result.path}"
    if result.policy.require_measured and result.unmeasured and not result.problems:
        yield str(result.causes()[-1])
    yield f"{pass_or_fail(f'{result.axis}-gate', result.passed)} ({result.progress})"


def _passing(result: GateResult, brief: bool) -> Iterator[str]:
    """List the records that pass, lowest rate first. If `brief`, those that are alike share one line."""
    rates = [rate for rate in result.rates.values() if not rate.verdict.fails(result.policy)]
    rates.sort(key=lambda rate: (rate.record.rate, -rate.verdict.errors))
    groups: dict[object, list[Rate]] = {}
    for rate in rates:
        verdict = rate.verdict
        stands_out = not brief or verdict.notes or verdict.errors or verdict.overruled or verdict.in_doubt
        groups.setdefault(verdict.pair if stands_out else (verdict.status, _standing(rate)), []).append(rate)
    lines = list(groups.values())
    for group in lines[:MOST]:
        verdict = group[0].verdict
        tag = "ok" if verdict.status is Status.OK else "warn"
        if len(group) == 1:
            yield _record(verdict, tag)
            yield from _notes(verdict)
        else:
            lowest = f"the lowest is {verdict.pair.cell_id} ({verdict.pair.detector}), at {group[0].record.counts}"
            worst = "all at 1.000" if group[0].record.rate == 1 else lowest
            yield _line(tag, verdict.status, f"{len(group)} records", f"{_standing(group[0])}; {worst}")
    if rest := Counter(rate.verdict.status for group in lines[MOST:] for rate in group):
        counts = f"{rest[Status.OK]} more OK, {rest[Status.BELOW_FLOOR]} more BELOW_FLOOR"
        yield f"{INDENT}... and {counts}; --json lists them all"


def _standing(rate: Rate) -> str:
    """Say what a rate rests on, such as "transcribed, pinned"."""
    return ", ".join([rate.record.provenance, *(mark for mark in MARKS if getattr(rate.verdict, mark))])


def _pending(result: GateResult, brief: bool) -> Iterator[str]:
    tag = "FAIL" if result.policy.require_measured else "pend"
    lines = []
    for pair, errors in sorted(result.unmeasured.items(), key=lambda item: -item[1]):
        facts = pair.detector
        if errors:
            facts += f", {plural(errors, 'error')}"
        lines.append(_line(tag, "UNMEASURED", pair.cell_id, facts))
    errored = sum(errors > 0 for errors in result.unmeasured.values())
    most = min(MOST, max(3, errored)) if brief else MOST
    yield from capped(lines, most, "more UNMEASURED")


def _totals(result: GateResult, domain: Domain, brief: bool) -> Iterator[str]:
    cells = {pair.cell_id for pair in result.rates}
    classes = sorted({domain.cells[cell].class_id for cell in cells}, key=natural)
    yield f"rate-validated cells   : {len(cells)} (classes: {some(classes, MOST) or 'none'})"
    if result.unmeasured or not brief:
        yield f"rate-pending pairs     : {len(result.unmeasured)}"
    if result.one_sided:
        yield f"cells with no {result.axis.subject}: {len(result.one_sided)}"
    if overruled := sum(verdict.overruled for verdict in result.verdicts):
        yield f"overruled rolls        : {overruled}"
    if unmatched := sum(verdict.unmatched for verdict in result.verdicts if not verdict.judged):
        yield f"unmatched rolls        : {unmatched} (good, but with findings that the rule did not match)"
    means = []
    for name, standing in result.standings().items():
        if overall := standing.overall:
            mean, interval = overall
            means.append(f"mean of cell rates     : {decimal(mean)}  {name}, 95% {span(interval)}, n={standing.routed}")
    yield from capped(means, FEW)
    yield from map(carried_note, domain.carried, domain.carried.values())
    if result.pinned:
        yield pinned_note(result.pinned)
    if result.axis is Axis.PRECISION:
        yield MUTANT_NOTE


def _record(verdict: Verdict, tag: str) -> str:
    record, facts, rate = verdict.record, [verdict.pair.detector or "?"], ""
    if record and not verdict.hard:
        rate = f"rate={decimal(record.rate)} k={record.k} [{record.metric}]  "
        facts += [f"95% {span(record.interval)}", record.provenance]
    facts += marks_of(verdict)
    return _line(tag, verdict.status, verdict.pair.cell_id or "?", rate + ", ".join(facts))


def _line(tag: str, status: str, cell_id: str, rest: str) -> str:
    return f"[{tag:>4}] {status:<11} {clip(cell_id, 200):<26} {clip(rest, 400)}"


def _notes(verdict: Verdict) -> list[str]:
    return [f"{INDENT}note: {clip(note, 1000)}" for note in verdict.notes]
