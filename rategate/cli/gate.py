"""`rategate gate`: give each record of the rate files its verdict.

Failures come first, and a reason that several records share is printed once. Past a screenful there are only
counts, since a domain can have thousands of records; `--json` has them all. `check` prints the same failures, and
gives all else as counts.
"""

from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rategate.cli import console, options
from rategate.gate.errors import RategateError, UsageError
from rategate.gate.loading import load_domain
from rategate.gate.model import Domain
from rategate.gate.settings import carried_note
from rategate.gate.snapshot import take, validate_named_file
from rategate.gate.terms import MUTANT_NOTE, Axis, Pair, Status, decimal, natural, pinned_note, plural, some, span
from rategate.gate.tree import Tree
from rategate.gate.verdicts import GateResult, Policy, Verdict
from rategate.report.document import FEW, INDENT, MOST, capped, clip, new_failures, pass_or_fail
from rategate.report.json_forms import Data, gate_data
from rategate.report.notes import marks_of, unmatched_rolls

TAGS = {Status.BELOW_FLOOR: "warn", Status.OK: "ok"}
MARKS = {"pinned": "pinned", "carried": "carried", "waived": "waived", "errors": "with errors", "notes": "with notes"}
MEAN = "mean of cell rates     : "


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
            console.say(gate_lines(result, _listed(result, one), told))
    return int(not all(result.passed for _, result in gated))


def gate_file(tree: Tree, path: Path, name: str | None, policy: Policy) -> tuple[Domain, GateResult]:
    """Validate a rate file against the domain that holds it. A file elsewhere needs a single or a named domain."""
    for known in tree.pick(name):
        if path.resolve().is_relative_to(tree.root / "domains" / known):
            name = known
    domain = load_domain(tree, tree.pick_one(name))
    return domain, validate_named_file(path, domain, policy)


def gate_lines(result: GateResult, body: Iterable[str], told: set[RategateError]) -> Iterator[str]:
    """Yield a gate's failures, then `body`, which gives what does not fail, and then the gate's result."""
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
    yield from body
    if result.hard_failure:
        yield f"HARD FAILURE in {result.path}"
    if result.policy.require_measured and result.unmeasured and not result.problems:
        yield str(result.causes()[-1])
    yield f"{pass_or_fail(f'{result.axis}-gate', result.passed)} ({result.progress})"


def counted(result: GateResult, domain: Domain) -> Iterator[str]:
    """Yield one line for each status that does not fail, however many records have it, and one that sums them up."""
    passing = _passing(result)
    for status, tag in TAGS.items():
        group = [verdict for verdict in passing if verdict.status is status]
        if len(group) == 1:
            yield from [_record(group[0], tag), *_notes(group[0])]
        elif group:
            pair = group[0].pair
            lowest = f"the lowest is {pair.cell_id} ({pair.detector}), at {result.rates[pair].record.counts}"
            yield _line(tag, status, f"{len(group)} records", f"{_rest_on(group)}; {lowest}")
    for (tag, word), pairs in _unrated(result).items():
        if names := [f"{pair.cell_id} ({facts})" for pair, facts in pairs.items()]:
            yield _line(tag, word, plural(len(names), "pair"), some(names, 3))
    yield from _one_sided(result)
    means = _means(result)
    yield MEAN + "; ".join(map(str.strip, capped(means, FEW))) if means else _validated(result, domain)


def _rest_on(group: list[Verdict]) -> str:
    """Say what some rates rest on, such as "rolled, 2 waived". A mark that all of them have gets no number."""
    marks = Counter[str](verdict.record.provenance for verdict in group if verdict.record)
    for field, mark in MARKS.items():
        marks[mark] = sum(bool(getattr(verdict, field)) for verdict in group)
    return ", ".join(mark if n == len(group) else f"{n} {mark}" for mark, n in marks.items() if n)


def _passing(result: GateResult) -> list[Verdict]:
    """Return the verdicts of the records that pass, the lowest rate first."""
    rates = sorted(result.rates.values(), key=lambda rate: (rate.record.rate, -rate.verdict.errors))
    return [rate.verdict for rate in rates if not rate.verdict.fails(result.policy)]


def _unrated(result: GateResult) -> dict[tuple[str, str], dict[Pair, str]]:
    """Return the pending and the skipped pairs, each by its tag and status. The most errors come first."""
    pending = {}
    for pair, errors in sorted(result.unmeasured.items(), key=lambda item: -item[1]) if result.readable else ():
        pending[pair] = f"{pair.detector}, {plural(errors, 'error')}" if errors else pair.detector
    skipped = {pair: f"{pair.detector}: {why}" for pair, why in result.skipped.items()}
    return {("FAIL" if result.policy.require_measured else "pend", "UNMEASURED"): pending, ("skip", "SKIPPED"): skipped}


def _one_sided(result: GateResult) -> list[str]:
    return [f"cells with no {result.axis.subject}: {len(result.one_sided)}"] if result.one_sided else []


def _validated(result: GateResult, domain: Domain) -> str:
    cells = {pair.cell_id for pair in result.rates}
    classes = sorted({domain.cells[cell].class_id for cell in cells}, key=natural)
    return f"rate-validated cells   : {len(cells)} (classes: {some(classes, MOST) or 'none'})"


def _means(result: GateResult) -> list[str]:
    means = []
    for name, standing in result.standings().items():
        if overall := standing.overall:
            mean, interval = overall
            means.append(f"{decimal(mean)}  {name}, 95% {span(interval)}, n={standing.routed}")
    return means


def _listed(result: GateResult, domain: Domain) -> Iterator[str]:
    """Yield a line for each pair that does not fail, and then the totals."""
    passing = _passing(result)
    for verdict in passing[:MOST]:
        yield _record(verdict, TAGS[verdict.status])
        yield from _notes(verdict)
    if rest := Counter(verdict.status for verdict in passing[MOST:]):
        counts = f"{rest[Status.OK]} more OK, {rest[Status.BELOW_FLOOR]} more BELOW_FLOOR"
        yield f"{INDENT}... and {counts}; --json lists them all"
    for (tag, word), pairs in _unrated(result).items():
        yield from capped([_line(tag, word, p.cell_id, facts) for p, facts in pairs.items()], MOST, f"more {word}")
    yield from capped([f"warning: {warning}" for warning in result.warnings], FEW)
    yield _validated(result, domain)
    yield f"rate-pending pairs     : {len(result.unmeasured)}"
    yield from _one_sided(result)
    if overruled := sum(verdict.overruled for verdict in result.verdicts):
        yield f"overruled rolls        : {overruled}"
    if unmatched := unmatched_rolls(result, domain):
        yield f"unmatched rolls        : {unmatched} (good, but with findings that the rule did not match)"
    yield from capped([MEAN + mean for mean in _means(result)], FEW)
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
