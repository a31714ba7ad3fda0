"""`rategate check`: run the gates of every domain, and report to the terminal, GitHub Actions and JUnit.

This is what CI runs, so without `--base` it loads neither numpy nor git. GitHub gets a summary, and an annotation
for each cause, however many records share it. In JUnit, what is pending or below the floor is skipped, not passed.
"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rategate.cli import console, options
from rategate.cli.gate import counted, gate_lines
from rategate.compare.check import Check, outside_gate, run_gates, with_staged_gate
from rategate.gate.errors import FOLLOWS, RategateError
from rategate.gate.terms import Pair, Status, plural, some
from rategate.gate.tree import Tree
from rategate.gate.verdicts import GateResult, Policy
from rategate.report.document import (
    Group,
    Heading,
    Items,
    Table,
    capped,
    clip,
    markdown,
    new_failures,
    pass_or_fail,
    plain,
)
from rategate.report.json_forms import check_data
from rategate.report.notes import ledger_notes, marks_of

MOST_ANNOTATIONS = 10  # GitHub shows no more errors than this for a step


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="also run diff against the merge base with REF")
    options.alpha(parser)
    options.policy(parser)
    parser.add_argument("--junit", metavar="FILE", type=Path, help="also write JUnit XML")
    parser.set_defaults(outside={})  # tasks.py gives the gates that it ran itself, and whether each passed


def run(tree: Tree, args: Namespace) -> int:
    policy = Policy(args.floor, args.strict_floor, args.require_measured)
    checks = [run_gates(tree, name, policy, args.base, args.alpha) for name in tree.pick(args.domain)]
    if os.environ.get("GIT_INDEX_FILE") or os.environ.get("PRE_COMMIT"):
        checks = [with_staged_gate(check, os.environ.get("GIT_INDEX_FILE"), args.base, args.alpha) for check in checks]
    outside = [outside_gate(name, passed) for name, passed in args.outside.items()]
    checks = [check.plus(*outside) for check in checks]
    if args.json:
        console.write_json({check.domain.name: check_data(check) for check in checks})
    else:
        for check in checks:
            console.say([*_domain_lines(check), ""])
        console.say([verdict_line(checks)])
    if os.environ.get("GITHUB_ACTIONS"):
        if not args.json:
            console.write(annotations(checks))
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(path, "a", encoding="utf-8") as file:
                file.writelines(f"\n{summary(check)}" for check in checks)
    if args.junit:
        from rategate.history.writing import write_file  # noqa: PLC0415

        write_file(args.junit, junit_xml(checks), str(args.junit))
    return int(not all(check.passed for check in checks))


def _domain_lines(check: Check) -> Iterator[str]:
    yield f"== {check.domain.name} =="
    told: set[RategateError] = set()
    for gate in check.gates:
        if gate.detail:
            yield ""
            yield from gate_lines(gate.detail, counted(gate.detail, check.domain), told)
        elif check.diff and gate.name == "diff":
            from rategate.report.comparison import diff_lines  # noqa: PLC0415 (numpy)

            yield ""
            told.update(cause for cause in gate.causes if cause.kind == FOLLOWS)
            yield from diff_lines(check.diff, told)
            yield pass_or_fail(gate.name, gate.passed)
        elif not gate.outside:
            yield from new_failures(gate.causes, told)
            if gate.name == "staged" and gate.passed:
                yield f"warning: {gate.summary}"
            yield pass_or_fail(gate.name, gate.passed)
    warnings = dict.fromkeys(f"warning: {warning}" for result in check.snapshot.results for warning in result.warnings)
    yield from capped(list(warnings), 3, "more; `gate` lists them")
    yield from Group(ledger_notes(check.ledger)).lines()


def verdict_line(checks: list[Check]) -> str:
    """Return the last line of `check`, which names the gates that failed."""
    failed = [gate.name for gate in checks[0].gates if gate.outside and not gate.passed]
    unrecorded, carried = [], []
    for check in checks:
        where = f" ({check.domain.name})" if len(checks) > 1 else ""
        failed += [gate.name + where for gate in check.gates if not gate.passed and not gate.outside]
        unrecorded += [name + where for name in check.snapshot.unrecorded()]
        carried += [name + where for name in check.domain.carried]
    line = f"RED, failed: {', '.join(failed)}" if failed else "all deterministic gates green"
    if carried:
        line += f"; the records of {some(carried)} are carried over an edit of its instructions"
    return f"{line}; but {some(unrecorded)} has rolls and no record" if unrecorded else line


def summary(check: Check) -> str:
    """Return the Markdown for the summary page of a GitHub job."""
    gates = [[gate.name, "PASS" if gate.passed else "FAIL", gate.summary] for gate in check.gates]
    causes = [f"error: {cause}" for cause in check.causes if not (check.diff and cause in check.diff.causes)]
    title = Heading(f"rategate, {check.domain.name}: {'green' if check.passed else 'RED'}")
    blocks = [title, Table([["gate", "result", "scope"], *gates]), Items(causes), *ledger_notes(check.ledger)]
    if check.diff:
        from rategate.report.comparison import comment_blocks  # noqa: PLC0415 (numpy)

        blocks += comment_blocks(check.domain.name, check.diff)
    return markdown(*blocks)


def annotations(checks: list[Check]) -> str:
    """Return GitHub's `::error` lines, one for each cause of a failure."""
    lines: dict[str, str] = {}
    for check in checks:
        tree = check.domain.tree
        for gate in check.gates:
            for cause in gate.causes:
                properties = {"title": f"rategate {gate.name} ({check.domain.name})"}
                if cause.path:
                    properties["file"] = Path(os.path.relpath(tree.root / cause.path, tree.top)).as_posix()
                head = ",".join(f"{name}={_property(value)}" for name, value in properties.items())
                key = f"{check.domain.name} {cause}"
                lines.setdefault(key, f"::error {head}::{_message(clip(str(cause), 2000))}\n")
    return "".join(list(lines.values())[:MOST_ANNOTATIONS])


def _message(text: str) -> str:
    return plain(text).replace("%", "%25").replace("##[", "##\\[")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")


def junit_xml(checks: list[Check]) -> bytes:
    root = Element("testsuites", name="rategate")
    for check in checks:
        suite = SubElement(root, "testsuite", name=plain(check.domain.name))
        for gate in check.gates:
            message = "; ".join(str(cause) for cause in gate.causes[:20]) or gate.summary
            suite.append(_case(check.domain.name, gate.name, "system-out" if gate.passed else "failure", message))
        for result in check.snapshot.results:
            suite.extend(list(_pairs(f"{check.domain.name}.{result.axis}", result)))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"


def _pairs(group: str, result: GateResult) -> Iterator[Element]:
    for verdict in result.verdicts:
        facts = [verdict.status.value, verdict.reason]
        if verdict.record and not verdict.hard:
            facts += [verdict.record.counts, verdict.record.provenance]
        facts += [*marks_of(verdict), *verdict.notes]
        outcome = "system-out" if verdict.status is Status.OK else "skipped"
        if verdict.fails(result.policy):
            outcome, facts = "failure", [*facts, f"fix: {verdict.fix}"]
        yield _case(group, _name(verdict.pair), outcome, "; ".join(filter(None, facts)))
    for pair, errors in result.unmeasured.items():
        outcome = "failure" if result.policy.require_measured else "skipped"
        yield _case(group, _name(pair), outcome, f"UNMEASURED {plural(errors, 'error')}" if errors else "UNMEASURED")
    for pair, reason in result.skipped.items():
        yield _case(group, _name(pair), "skipped", f"SKIPPED: {reason}")


def _name(pair: Pair) -> str:
    return f"{pair.cell_id} ({pair.detector})"


def _case(group: str, name: str, outcome: str, message: str) -> Element:
    case = Element("testcase", classname=plain(group), name=plain(name))
    SubElement(case, outcome, {} if outcome == "system-out" else {"message": plain(message)}).text = plain(message)
    return case
