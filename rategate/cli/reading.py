"""The commands that only read a domain. None of them runs a detector."""

import os
from argparse import Namespace
from pathlib import Path

from rategate import files, snapshot
from rategate.check import Check, compare, run_gates
from rategate.cli import console
from rategate.ledger import build
from rategate.loading import load_domain
from rategate.model import UsageError, some
from rategate.render import data, text
from rategate.tree import Tree
from rategate.verdicts import Policy


def check(args: Namespace) -> int:
    tree = Tree.find(args.root)
    checks = [run_gates(tree, name, _policy(args), args.base, args.alpha) for name in tree.pick(args.domain)]
    if args.json:
        console.write(data.as_json({one.domain.name: data.check_data(one) for one in checks}))
    else:
        console.say(line for one in checks for line in (*text.check_lines(one), ""))
    if os.environ.get("GITHUB_ACTIONS"):
        _tell_github(checks, annotate=not args.json)
    if args.junit:
        from rategate.render.junit import junit

        files.write(args.junit, junit(checks), str(args.junit))
    if not args.json:
        console.say([text.verdict_line(checks, args.failed_before)])
    return int(bool(args.failed_before) or not all(one.passed for one in checks))


def _tell_github(checks: list[Check], annotate: bool) -> None:
    from rategate.render.github import annotations
    from rategate.render.markdown import summary_markdown

    if annotate:
        console.write(annotations(checks))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with files.writing(path), open(path, "a", encoding="utf-8") as summary:
            summary.writelines(f"\n{summary_markdown(one)}" for one in checks)


def gate(args: Namespace) -> int:
    if args.records:
        return _gate_of_file(args)
    tree = Tree.find(args.root)
    heads = [snapshot.take(tree, name, _policy(args)) for name in tree.pick(args.domain)]
    chosen = [(head.domain, result) for head in heads for result in head.results if args.axis in (None, result.axis)]
    if args.json:
        found: data.Data = {}
        for domain, result in chosen:
            found.setdefault(domain.name, {})[result.axis.value] = data.gate_data(result, domain)
        console.write(data.as_json(found))
    else:
        console.say([line for domain, result in chosen for line in ("", *text.gate_lines(result, domain))][1:])
    return int(not all(result.passed for _, result in chosen))


def _gate_of_file(args: Namespace) -> int:
    tree = Tree.find(args.root)
    holders = [name for name in tree.pick(args.domain) if args.records.resolve().is_relative_to(tree.domain(name))]
    domain = load_domain(tree, tree.domain(holders[0] if holders else tree.pick_one(args.domain)))
    result = snapshot.judge_file(args.records, domain, _policy(args))
    if args.json:
        console.write(data.as_json(data.gate_data(result, domain)))
    else:
        console.say(text.gate_lines(result, domain))
    return int(not result.passed)


def ledger(args: Namespace) -> int:
    tree = Tree.find(args.root)
    heads = [snapshot.take(tree, name, Policy()) for name in tree.pick(args.domain)]
    books = {head.domain.name: build(head.domain, *head.results) for head in heads}
    failed = args.check and any(book.gaps for book in books.values())
    if args.json:
        console.write(data.as_json({name: data.ledger_data(book) for name, book in books.items()}))
    elif args.md:
        from rategate.render.markdown import ledger_markdown

        console.write("\n".join(ledger_markdown(name, book) for name, book in books.items()))
    else:
        console.say(line for name, book in books.items() for line in text.ledger_lines(name, book))
        console.say([text.outcome("ledger --check", not failed)] if args.check else [])
    for head in heads:
        for problem in [problem for problem in head.problems if problem not in head.domain.blockers][: text.FEW]:
            console.complain(f"warning: no rate is taken from {problem}")
    return int(failed)


def diff(args: Namespace) -> int:
    from rategate.diff import between_detectors
    from rategate.render.markdown import diff_markdown

    tree = Tree.find(args.root)
    heads = {name: snapshot.take(tree, name, Policy()) for name in tree.pick(args.domain)}
    if args.detectors:
        first, second = args.detectors
        both = {name: head for name, head in heads.items() if {first, second} <= head.domain.detectors.keys()}
        if not both:
            for head in heads.values():
                if head.problems:
                    raise head.problems[0]
            known = sorted({name for head in heads.values() for name in head.domain.detectors})
            raise UsageError(f"no domain has both {first} and {second}; the detectors are {some(known, 20)}")
        diffs = {name: between_detectors(head, first, second, args.alpha) for name, head in both.items()}
    else:
        diffs = {name: compare(head, args.base, args.alpha) for name, head in heads.items()}
    if args.json:
        console.write(data.as_json({name: data.diff_data(one) for name, one in diffs.items()}))
    elif args.md:
        worst_first = sorted(diffs.items(), key=lambda item: item[1].passed)
        console.write("\n".join(diff_markdown(name, one) for name, one in worst_first))
    else:
        for name, one in diffs.items():
            console.say([f"== {name} ==", *text.diff_lines(one), text.outcome("diff", one.passed)])
    return int(not all(one.passed for one in diffs.values()))


def report(args: Namespace) -> int:
    from rategate import report, seal

    tree = Tree.find(args.root)
    failed = False
    for name in [tree.pick_one(args.domain)] if args.output else tree.pick(args.domain):
        default = tree.root / "docs" / "validation" / f"{name}.html"
        path, shown = (
            (args.output, str(args.output)) if args.output else (Path(tree.confine(default)), tree.name(default))
        )
        if args.check:
            now = report.load(tree.root, name, args.floor, args.base)
            fresh = seal.read(files.read(path, seal.PAGE_BYTES, shown)) == seal.of(now) if path.exists() else False
            state = "is up to date" if fresh else "is out of date" if path.exists() else "is missing"
            advice = ("" if now.passed else ", and says RED") if fresh else "; run `rategate report`"
            console.say([f"{shown} {state}{advice}"])
            failed |= not fresh
        else:
            page = report.render(tree.root, name, args.floor, args.base)
            files.write(path, page, shown)
            green = (found := seal.read(page)) is not None and found.green
            console.say([f"wrote {shown}: {'green' if green else 'RED; `rategate check` says why'}"])
            failed |= not green
    return int(failed)


def _policy(args: Namespace) -> Policy:
    return Policy(args.floor, args.strict_floor, args.require_measured)
