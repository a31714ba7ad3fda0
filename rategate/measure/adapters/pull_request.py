"""The stand-in pull request of an agent's run, and what the agent posted on it.

A reviewer in CI often reads the change with `gh`, posts its findings, and prints none. So each run gets a `gh` of
its own, first on its PATH. That program is `stand_in.py`, and nothing that it does leaves the machine.
"""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any, cast

from rategate.gate.manifests import KnownAgent
from rategate.history.checkouts import BRANCH, Stage
from rategate.history.writing import lay_out
from rategate.measure.adapters import stand_in
from rategate.measure.adapters.call import Request, Setup
from rategate.measure.answers.findings import place_of

FOLDER = "github"  # in the run's folder, beside the checkout
POSTED = "posted.jsonl"  # a hard link to what `gh` writes, which the agent cannot swap for another file
PYTHON = os.path.realpath(sys.executable)  # outside its virtual environment, which may lie in the user's repository
PYTHON_LIBRARIES = os.path.realpath(Path(sys.base_prefix, sys.platlibdir))


def open_pull_request(folder: Path, stage: Stage | None) -> Path:
    """Put the stand-in into a run's folder, and return the path of its `gh`."""
    gh = folder / FOLDER / "bin/gh"
    command = shlex.join([PYTHON, "-I", "-S", "-X", "utf8", str(folder / FOLDER / "stand_in.py")])
    files = {
        "bin/gh": os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'),
        "stand_in.py": Path(stand_in.__file__).read_bytes(),
        "pull.json": json.dumps(stage and _described(stage)).encode(),
        stand_in.POSTED: b"",
    }
    lay_out(folder / FOLDER, files)
    (folder / POSTED).hardlink_to(folder / FOLDER / stand_in.POSTED)
    gh.chmod(0o755)
    return gh


def tool_server(folder: Path, setup: Setup, request: Request) -> dict[str, Any] | None:
    """Return how to start the inline-comment tool, if a reviewer's prompt, instructions or `args` name it."""
    args = " ".join(cast(KnownAgent, setup.adapter).args).encode()
    texts = request.prompt, args, *(data for _, data in setup.beside)
    if setup.is_judge or not any(stand_in.SERVER.encode() in text for text in texts):
        return None
    return {"command": str(folder / FOLDER / "bin/gh"), "args": [stand_in.SERVER]}


def access_needed(folder: Path) -> dict[str, str]:
    """Return the paths that a sandbox must open for `gh` to run, each with `read` or `write`."""
    readable = PYTHON, PYTHON_LIBRARIES, str(folder / FOLDER)
    outbox = (folder / FOLDER / stand_in.POSTED).parent
    return dict.fromkeys(readable, "read") | {str(outbox): "write"}


def placed(comment: dict[str, Any]) -> dict[str, Any]:
    """Return the `body` of a posted comment and, if it is an inline one, its `file`, `line` and `end_line`."""
    given = {"file": comment.get("path")}
    if comment.get("side") != "LEFT":  # the lines of the old code are no place in the checkout
        given |= {"line": comment.get("start_line") or comment.get("line"), "end_line": comment.get("line")}
    place = zip(("file", "line", "end_line"), place_of(given), strict=True)
    return {"body": str(comment.get("body"))} | {key: value for key, value in place if value}


def _described(stage: Stage) -> dict[str, Any]:
    title = stage.title or "Update"
    commit = {"oid": stage.tip, "messageHeadline": title, "messageBody": stage.description}
    refs = {"baseRefOid": stage.main, "headRefName": BRANCH, "headRefOid": stage.tip}
    return {"title": title, "body": stage.description, "commits": [commit]} | refs
