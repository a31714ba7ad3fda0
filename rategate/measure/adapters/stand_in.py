"""A program that stands in for GitHub: it is `gh`, and the server of claude-code-action's inline-comment tool.

It shows the checkout as a pull request, and writes what is posted to a file. `pull_request.py` copies it into each
run's folder. It runs inside the agent's sandbox, and so imports nothing but the standard library.
"""

import getopt
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
POSTED = "outbox/posted.jsonl"
SERVER, TOOL = "github_inline_comment", "create_inline_comment"
REPOSITORY, NUMBER, AUTHOR = "example/project", 1, "contributor"
URL = f"https://github.com/{REPOSITORY}/pull/{NUMBER}"
WHAT_WORKS = "only `gh pr view|diff|comment|review` work here, and `gh api` to post a comment or a review"
OVERVIEW = "title:\t{title}\nstate:\t{state}\nnumber:\t{number}\nurl:\t{url}\n--\n{body}\n"
LONG_FLAGS = (
    "repo= json= jq= comments name-only patch color= body= body-file= edit-last create-if-none "
    "approve comment request-changes method= header= field= raw-field= input= silent"
)
POSTING = re.compile(r"(https://api.github.com)?/?repos/[^/]+/[^/]+/(issues/\d+/comments|pulls/\d+/(comments|reviews))")
TOOL_INPUT = {
    "path": {"type": "string", "description": "The file, from the top of the repository"},
    "body": {"type": "string", "description": "The comment, in Markdown"},
    "line": {"type": "number", "description": "The line, or the last of several"},
    "startLine": {"type": "number", "description": "The first of several lines"},
    "side": {"type": "string", "enum": ["LEFT", "RIGHT"], "description": "The old code, or by default the new"},
    "confirmed": {"type": "boolean", "description": "If false, the comment is not posted"},
}
Json = dict[str, Any]
UNCHANGING: Json = {"number": NUMBER, "url": URL, "author": {"login": AUTHOR}, "state": "OPEN", "isDraft": False}
UNCHANGING |= {"baseRefName": "main", "comments": [], "reviews": [], "labels": []}


def gh(arguments: list[str]) -> str:
    """Do what the real `gh` would with these arguments, and return what it would print."""
    pairs, words = getopt.gnu_getopt(arguments, "R:q:b:F:f:X:H:acr", LONG_FLAGS.split())
    flags = dict(pairs)
    method = flags.get("--method") or flags.get("-X") or "POST"
    match words:
        case ["pr", "diff", *_]:
            return _diff("--name-only" if "--name-only" in flags else "--patch")
        case ["pr", "view", *_] if "--json" in flags:
            pull = _pull_request()
            return _printed({name: pull[name] for name in flags["--json"].split(",")}, flags)
        case ["pr", "view", *_]:
            return OVERVIEW.format_map(_pull_request())
        case ["pr", "comment" | "review", *_]:
            file = flags.get("--body-file") or flags.get("-F")
            body = _read(file) if file else flags.get("--body") or flags.get("-b")
            _post({"body": body, "event": "APPROVE" if flags.keys() & {"--approve", "-a"} else None})
            return f"{URL}\n"
        case ["api", address] if POSTING.fullmatch(address) and method.upper() == "POST":
            _post(json.loads(_read(flags["--input"])) if "--input" in flags else _fields(pairs))
            return _printed({"id": 1, "html_url": URL}, flags)
    raise ValueError("no such command")


def _diff(*options: str) -> str:
    command = ["git", f"--git-dir={HERE.parent}/work/.git", "-c", "core.quotePath=false", "diff", "main", "HEAD"]
    if diff := subprocess.run([*command, *options], capture_output=True).stdout:
        return diff.decode(errors="backslashreplace")
    raise ValueError("there is no change to show: review the files in the working folder")


def _pull_request() -> Json:
    """Return the fields that `gh pr view --json` may ask for."""
    files: list[Json] = []
    for line in _diff("--numstat", "--no-renames").splitlines():
        added, deleted, path = line.replace("-\t-\t", "0\t0\t").split("\t")  # a binary file has no counts
        files.append({"path": path, "additions": int(added), "deletions": int(deleted)})
    pull: Json = UNCHANGING | json.loads((HERE / "pull.json").read_bytes())
    pull |= {count: sum(file[count] for file in files) for count in ("additions", "deletions")}
    return pull | {"files": files, "changedFiles": len(files)}


def _printed(value: Json, flags: dict[str, str]) -> str:
    """Return JSON, or what `--jq` makes of it. The query gets no environment, and its brackets rule out an import."""
    text = json.dumps(value, ensure_ascii=False) + "\n"
    if query := flags.get("--jq") or flags.get("-q"):
        command = shutil.which("jq") or "jq", "-rc", f"({query})"
        return subprocess.check_output(command, input=text, encoding="utf-8", env={})
    return text


def _read(name: str) -> str:
    """Read stdin or a file. A file outside the run's folder is the user's, and must not end up in the evidence."""
    if name in ("-", "/dev/stdin"):
        return sys.stdin.read()
    if not Path(name).resolve().is_relative_to(HERE.parent):
        raise ValueError(f"{name} is outside the checkout: give the text itself")
    return Path(name).read_text(errors="replace")


def _fields(pairs: list[tuple[str, str]]) -> Json:
    """Gather the fields of `gh api`. In `comments[][KEY]`, a key that comes again begins the next comment."""
    fields: Json = {"comments": []}
    for flag, field in pairs:
        key, _, value = field.partition("=")
        if flag in ("-F", "--field") and value.startswith("@"):
            value = _read(value[1:])
        if nested := re.fullmatch(r"comments\[(\d*)\]\[(\w+)\]", key):
            if not fields["comments"] or nested[2] in fields["comments"][-1]:
                fields["comments"].append({})
            fields["comments"][-1][nested[2]] = value
        elif flag in ("-f", "--raw-field", "-F", "--field"):
            fields[key] = value
    return fields


def _post(request: Json) -> None:
    """Store a comment, or a review and its comments, given as GitHub's API takes them."""
    comments = [comment for comment in (request, *request.get("comments", ())) if comment.get("body")]
    if not comments and request.get("event") != "APPROVE":
        raise ValueError("there is no body to post")
    with (HERE / POSTED).open("ab", buffering=0) as posted:
        posted.write("".join(json.dumps(comment) + "\n" for comment in comments).encode())


def serve() -> None:
    """Offer the inline-comment tool over the Model Context Protocol, which sends one JSON message a line."""
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message:
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | _answer(message)), flush=True)


def _answer(message: Json) -> Json:
    match message:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": SERVER, "version": "1"}
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "tools/list"}:
            schema = {"type": "object", "properties": TOOL_INPUT, "required": ["path", "body"]}
            tool = {"name": TOOL, "description": "Comment on lines of the pull request", "inputSchema": schema}
            return {"result": {"tools": [tool]}}
        case {"method": "tools/call", "params": {"arguments": {"path": str(), "body": str(body)} as comment}} if body:
            if comment.get("confirmed") is not False:
                _post(comment | {"start_line": comment.get("startLine")})
            return {"result": {"content": [{"type": "text", "text": json.dumps({"success": True, "html_url": URL})}]}}
    return {"error": {"code": -32601, "message": f"this server only has {TOOL}, which needs a path and a body"}}


if __name__ == "__main__":
    try:
        if sys.argv[1:] == [SERVER]:
            serve()
        else:
            print(gh(sys.argv[1:]), end="")
    except KeyError as field:
        sys.exit(f"gh: unknown JSON field {field}; there are {', '.join(_pull_request())}")
    except (getopt.GetoptError, ValueError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"gh: {error} ({WHAT_WORKS})")
