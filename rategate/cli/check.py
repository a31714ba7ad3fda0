"""`rategate check`: run the gates of every domain."""

import os
from argparse import Namespace

from rategate.check import Check, run_gates
from rategate.cli import console
from rategate.cli.arguments import policy
from rategate.render import text
from rategate.storage import files
from rategate.storage.tree import Tree


def run(args: Namespace) -> int:
    tree = Tree.find(args.root)
    checks = [run_gates(tree, name, policy(args), args.base, args.alpha) for name in tree.pick(args.domain)]
    if args.json:
        from rategate.render import data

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
