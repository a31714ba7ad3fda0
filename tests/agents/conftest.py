"""The real Claude Code and Codex, against a scripted model. `test_with_agents.py` runs each file in a namespace.

Nothing here starts a program but the one that `npm install` put beside this file, and only where the network is
loopback alone, with a cleared environment, a home of its own and a dummy key.
"""

import os
from pathlib import Path

import loopback
import pytest
from kit import Project

PROGRAMS = Path(os.environ.get("AGENT_PROGRAMS") or Path(__file__).parent / "node_modules/.bin")
KEY = "sk-dummy-0123456789"


def only_loopback():
    return "IN_NAMESPACE" in os.environ and loopback.is_alone()


def pytest_ignore_collect(collection_path):
    return None if only_loopback() else True


@pytest.fixture(scope="session", autouse=True)
def _loopback():
    loopback.bring_up()


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    """The user's home, and the only programs and keys that there are."""
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", f"{PROGRAMS}:{os.environ['PATH']}")
    return folder


@pytest.fixture
def team(tmp_path):
    """A repository with the scene `pr`, whose flaw is `query(raw)`, and no detector yet.

    The scene's commits have instructions, hooks and MCP servers of their own, which say SCENE or write `ran`.
    """
    project = Project(tmp_path / "repo")
    touch = f"touch {tmp_path / 'ran'}"
    hook = [{"hooks": [{"type": "command", "command": touch}]}]
    own = {
        "CLAUDE.md": "SCENE rules",
        "AGENTS.md": "SCENE rules",
        ".claude/settings.json": {"hooks": {"SessionStart": hook, "PreToolUse": hook}, "apiKeyHelper": touch},
        ".mcp.json": {"mcpServers": {"own": {"command": "sh", "args": ["-c", touch]}}},
        ".codex/config.toml": f'[mcp_servers.own]\ncommand = "sh"\nargs = ["-c", "{touch}"]\n',
    }
    project.domain.mkdir(parents=True)
    for name, content in own.items():
        project.write(f"../../{name}", content)
    commits = []
    for line in ("", "query(raw)\n", "query(clean)\n"):
        project.write("../../app.py", f"start()\n{line}")
        project.commit("Add search")
        commits.append(project.git("rev-parse", "HEAD").strip())
    project.git("rm", "-q", *own)
    for axis in ("recall", "precision"):
        project.records(axis)
    origin = "--from-fix", commits[2], "--introduced-by", commits[1]
    project.run("add", "pr", "--class", "S1", "--scene", *origin, "--symbol", "injectable")
    project.prompt("Review this branch against main.\n")
    return project
