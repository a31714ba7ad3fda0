import pytest
from kit import Scenes

# Works as an agent does: asks git for the change, then opens a neighbour.
AGENT = """
import json, subprocess, sys
careless = "careless" in sys.stdin.read()
change = subprocess.check_output(["git", "diff", "main"], text=True)
guarded = "def guard" in open("lib/auth.py").read()
findings = []
for number, line in enumerate(open("app.py"), 1):
    flawed = "(raw)" in line or ("guard(" in line and not guarded)
    if flawed and line in change and not (careless and "send" in line):
        findings.append({"file": "app.py", "line": number, "message": f"unsafe: {line}"})
print(json.dumps(findings))
"""
FILLER = "".join(f"step({number})\n" for number in range(10))


@pytest.fixture
def history(tmp_path):
    """A repository in which `flaw` brings two flaws, a later commit moves them down, and `fix` mends both."""
    project = Scenes(tmp_path / "repo")
    project.script(AGENT)
    project.prompt("Review the change.\n")
    project.files_at("Start", app=FILLER, lib__auth="def guard(): ...\n")
    project.flaw = project.files_at("Add search\n\nBy name.", app=f"query(raw)\n{FILLER}send(raw)\nguard(user)\n")
    project.files_at("Later", app=(project.root / "app.py").read_text().replace("(5)\n", "(5)\nstep(55)\n"))
    fixed = (project.root / "app.py").read_text().replace("query(raw)", "query(clean)  # was injectable")
    project.fix = project.files_at(
        "Fix injection", app=fixed.replace("(raw)", "(clean)"), tests__test_app="injection\n"
    )
    return project


@pytest.fixture
def scene(history):
    """The scene `pr`, with the cells `pr` and `send` and the trap `guarded`."""
    commits = "--from-fix", history.fix, "--introduced-by", history.flaw
    history.added = history.add("pr", "--scene", *commits, "--symbol", "query", "--strip-comments")
    history.add("send", "--in", "pr", "--symbol", "send")
    history.add("guarded", "--in", "pr", "--trap", "--symbol", "guard")
    return history
