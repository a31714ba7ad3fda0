"""Run the guide's commands in a shell, on a small shop's history, and hold them to the output that it shows."""

import json
import re
import shlex
import subprocess
import sys

from kit import CHECKOUT, Project
from messages_model import MessagesModel, tool, turn_of

FLAWS = {  # by function: the flawed line, its mend, the fix's title, and what was wrong
    "find_order": (
        'db.query(f"select * from orders where id = {key}")',
        'db.query("select * from orders where id = ?", key)',
        "Fix SQL injection in the order search",
        "find_order puts the key into its SQL, so a caller can run any query.",
    ),
    "invoice": (
        "open(INVOICES / key).read()",
        "open(INVOICES / Path(key).name).read()",
        "Fix path traversal in invoices",
        "invoice joins the key to a path, so a caller can read any file.",
    ),
    "last_item": (
        "carts[key][len(carts[key])]",
        "carts[key][-1]",
        "Fix crash in the cart",
        "last_item reads one past the end of the cart, and always raises IndexError.",
    ),
}


def judge(asked):
    if "fix" in asked:
        [says] = [says for _, _, title, says in FLAWS.values() if title == asked["fix"]["message"]]
        return {"flaw": True, "says": says, "class": "bug"}
    if "review" in asked:
        return {"finished": True, "findings": [{"quote": line} for line in re.findall(r"(?m)^- (.+)", asked["review"])]}
    if "diff" in asked:
        verdicts = ["real" if "divides" in text else "false" for text in asked["findings"].values()]  # of the control
        return {"verdicts": [{"finding": n, "verdict": one, "why": "See the diff."} for n, one in enumerate(verdicts)]}
    matches = [index for index, text in enumerate(asked["findings"]) if text == asked["flaw"]]
    return {"matches": matches, "why": "It reports this flaw." if matches else "None reports it."}


def script(request):
    """A careful reviewer. Told to flag anything, it no longer sees that a query or a path is mended."""
    content = [message for message in request["messages"] if message["role"] == "user"][-1]["content"]
    if not request.get("tools"):
        return [json.dumps(judge(json.loads(content if isinstance(content, str) else content[-1]["text"])))]
    if turn_of(request) == 0:
        return [tool("Bash", command="git diff main")]
    heard = json.dumps(request["messages"])
    wary = {"find_order", "invoice"} if "Flag anything" in heard else set()
    found = [says for name, (flawed, _, _, says) in FLAWS.items() if json.dumps(flawed)[1:-1] in heard or name in wary]
    return ["\n".join(f"- {says}" for says in found) or "I found no bug."]


def shop(root, monkeypatch):
    project = Project(root, "security")
    root.mkdir(exist_ok=True)
    for name in ("AUTHOR", "COMMITTER"):
        for key, value in {"NAME": "test", "EMAIL": "test@example.com", "DATE": "2026-01-01T00:00:00Z"}.items():
            monkeypatch.setenv(f"GIT_{name}_{key}", value)
    text = "import db\n" + "".join(f"\n\ndef {name}(key):\n    return {one[0]}\n" for name, one in FLAWS.items())
    for flawed, mended, title, _ in [("", "", "Open the shop", ""), *FLAWS.values()]:
        text = text.replace(flawed, mended)
        (root / "shop.py").write_text(text)
        project.commit(title)
    return project


def steps():
    """Each command of a `console` block, with the lines that are shown under it."""
    blocks = re.findall(r"(?s)```console\n(.*?)```", (CHECKOUT / "docs/guide.md").read_text())
    return [step.splitlines() for step in re.split(r"(?m)^\$ ", "".join(blocks))[1:]]


def test_the_guide_runs_as_it_says(tmp_path, monkeypatch):
    project = shop(tmp_path / "shop", monkeypatch)
    opening = [f'rategate() {{ {shlex.quote(sys.executable)} -m rategate "$@"; }}']
    with MessagesModel() as model:
        model.answer = script
        for command, *shown in steps():
            if re.match(r"\w+=", command):
                opening.append(command)
            shell = ["bash", "-c", "\n".join([*opening, command])]
            done = subprocess.run(shell, cwd=project.root, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            assert done.returncode == any(line.startswith(("[FAIL]", "RED")) for line in shown), done.stdout
            for part in re.split(r"\s*…\s*", "\n".join(shown)):
                assert part in done.stdout, done.stdout
            if command.startswith("rategate init"):
                for name in ("judge.json", "detectors/reviewer/detector.json"):
                    manifest = json.loads((project.domain / name).read_text())
                    project.write(name, manifest | {"adapter": manifest["adapter"] | {"base_url": model.url}})
    assert len(steps()) > 15


def test_the_guide_is_short():
    assert len((CHECKOUT / "docs/guide.md").read_text().split()) <= 1500
