"""`rategate check`: run the gates of every domain."""

import os
from argparse import ArgumentParser
from fractions import Fraction
from pathlib import Path

from rategate.check import outside_gate, run_gates
from rategate.cli import console, options
from rategate.gate.verdicts import Policy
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
    checks = [run_gates(tree, name, policy, base, alpha, hashed=False) for name in tree.pick(domain)]
    for check in checks:
        if os.environ.get("GIT_INDEX_FILE") or os.environ.get("PRE_COMMIT"):
            from rategate.hook import add_staged_gate

            add_staged_gate(check, os.environ.get("GIT_INDEX_FILE"), base, alpha)
        check.gates.extend(outside_gate(name, passed) for name, passed in (outside or {}).items())
    if json:
        from rategate.render.json.check import check_data

        console.write_json({check.domain.name: check_data(check) for check in checks})
    else:
        from rategate.render.terminal.check import checks_lines

        console.say(checks_lines(checks))
    if os.environ.get("GITHUB_ACTIONS"):
        from rategate.render.ci.github import annotations, summary

        console.write("" if json else annotations(checks))
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(path, "a", encoding="utf-8") as file:
                file.writelines(f"\n{summary(check)}" for check in checks)
    if junit:
        from rategate.render.ci.junit import junit_xml
        from rategate.writing import write_file

        write_file(junit, junit_xml(checks), str(junit))
    console.abandon(checks)
    return int(not all(check.passed for check in checks))
