"""GitHub Actions: the job's summary, and an annotation for each cause, however many records share it."""

import os
from pathlib import Path

from rategate.check import Check
from rategate.render.ci.markdown import bullets, grid, joined_blocks, markdown
from rategate.render.escape import clip, plain
from rategate.render.shared.rates import ledger_notes

MOST = 10  # GitHub shows no more errors than this for a step


def summary(check: Check) -> str:
    gates = [[gate.name, "PASS" if gate.passed else "FAIL", gate.summary] for gate in check.gates]
    causes = [f"error: {cause}" for cause in check.causes if not (check.diff and cause in check.diff.causes)]
    title = f"## rategate, {markdown(check.domain.name)}: {'green' if check.passed else 'RED'}"
    parts = [title, grid([["gate", "result", "scope"], *gates]), bullets(causes)]
    parts += map(markdown, ledger_notes(check.ledger))
    if check.diff:
        from rategate.render.ci.diff import diff_blocks  # noqa: PLC0415 (numpy)

        parts += diff_blocks(check.domain.name, check.diff)
    return joined_blocks(*parts)


def annotations(checks: list[Check]) -> str:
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
    return "".join(list(lines.values())[:MOST])


def _message(text: str) -> str:
    return plain(text).replace("%", "%25").replace("##[", "##\\[")


def _property(text: str) -> str:
    return _message(text).replace(":", "%3A").replace(",", "%2C")
