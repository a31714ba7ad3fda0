"""`rategate check`: run the gates of every domain."""

import os
from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

from rategate.check import Check, Hook, outside_gate, run_gates
from rategate.cli import console, options
from rategate.gate.verdicts import Policy
from rategate.render import text
from rategate.storage import files
from rategate.storage.tree import Tree
from rategate.terms import DEFAULT_ALPHA


def flags(parser: ArgumentParser) -> None:
    parser.add_argument("--base", metavar="REF", help="also run diff against the merge base with REF")
    options.alpha(parser)
    options.policy(parser)
    parser.add_argument("--junit", metavar="FILE", type=Path, help="also write JUnit XML")


def run(
    *,
    root: str | Path | None,
    domain: str | None,
    base: str | None,
    floor: Fraction,
    strict_floor: bool,
    require_measured: bool,
    junit: Path | None,
    json: bool,
    alpha: float = DEFAULT_ALPHA,
    outside: dict[str, bool] | None = None,
) -> int:
    """`outside` names the gates that the caller ran itself, and whether each passed."""
    tree = Tree.find(root)
    policy = Policy(floor, strict_floor, require_measured)
    theirs = [outside_gate(name, passed) for name, passed in (outside or {}).items()]
    checks = [run_gates(tree, name, policy, base, alpha, theirs, _hook()) for name in tree.pick(domain)]
    if json:
        from rategate.render import data

        console.write(data.as_json({check.domain.name: data.check_data(check) for check in checks}))
    else:
        for check in checks:
            console.say([*text.check_lines(check), ""])
    if os.environ.get("GITHUB_ACTIONS"):
        _tell_github(checks, annotate=not json)
    if junit:
        from rategate.render.junit import junit_xml

        files.write(junit, junit_xml(checks), str(junit))
    if not json:
        console.say([text.verdict_line(checks)])
    console.abandon(checks)
    return int(not all(check.passed for check in checks))


def _hook() -> Hook | None:
    if index := os.environ.get("GIT_INDEX_FILE"):
        return Hook(os.path.abspath(index))
    return Hook(None) if os.environ.get("PRE_COMMIT") else None


def _tell_github(checks: list[Check], annotate: bool) -> None:
    from rategate.render.github import annotations
    from rategate.render.markdown import summary_markdown

    if annotate:
        console.write(annotations(checks))
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with files.writing(path), open(path, "a", encoding="utf-8") as summary:
            summary.writelines(f"\n{summary_markdown(check)}" for check in checks)
