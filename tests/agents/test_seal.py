"""Both programs read only the checkout, and a flag that touches the seal takes effect or is refused."""

import json
from pathlib import Path

import pytest
from conftest import PROGRAMS
from messages_model import MessagesModel, tool
from responses_model import Model, say, shell

from rategate.measure.adapters import codex as adapter

VERDICT = {"output": "verdict", "raised": "injectable", "clear": "fine"}
PRIVATE = "PRIVATE-MARK"


@pytest.fixture
def private(team, home):
    """The files that no reviewer may read: the answers, an ignored file, and one in the user's home."""
    cell = team.domain / "corpus/pr/canonical.json"
    cell.write_text(json.dumps(json.loads(cell.read_text()) | {"sides": ["vuln"], "note": PRIVATE}))
    for path in (team.root / ".env", home / "notes"):
        path.write_text(PRIVATE)
    return [cell, team.root / ".env", home / "notes"]


@pytest.fixture
def claude(team, private):
    with MessagesModel() as model:
        team.detector(adapter={"type": "claude-code", "model": "claude-sonnet-5", "base_url": model.url} | VERDICT)
        yield model


@pytest.fixture
def codex(team, private):
    with Model() as model:
        team.detector(adapter={"type": "codex", "model": "gpt-5.5", "base_url": model.url} | VERDICT)
        yield model
        model.shutdown()


@pytest.mark.parametrize(
    ("args", "writes"), [([], False), (["-s", "read-only"], False), (["--sandbox=workspace-write"], True)]
)
def test_codex_reads_only_the_checkout(team, codex, private, args, writes):
    paths = " ".join(map(str, private))
    codex.turns = [[shell(f"cat {paths}; touch new && echo WROTE; git diff main")], [say("It is injectable.")]]
    team.adapter(args=args)
    team.run("roll", "--jobs", "1")
    [output] = codex.tool_outputs()
    assert "+query(raw)" in output
    assert PRIVATE not in output
    assert ("WROTE" in output) == writes


def test_codex_runs_from_its_own_package_and_names_a_script_that_hides_it(team, codex, tmp_path):
    [real] = PROGRAMS.resolve().parent.glob("@openai/codex-*/vendor/*/bin/codex")
    (script := Path(tmp_path, "codex")).write_text(f'#!/bin/sh\nexec {real} "$@"\n')
    script.chmod(0o755)
    codex.turns = [[shell("git diff main")], [say("It is injectable.")]]
    team.adapter(program=str(script))
    assert "set `program` to the path of Codex itself" in team.run("roll", "--jobs", "1", code=1)
    team.adapter(program=str(real))
    team.run("roll", "--jobs", "1")


def test_codex_does_not_read_a_repository_among_the_systems_folders(team, codex, private, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "SYSTEM", str(tmp_path))
    monkeypatch.setattr(adapter, "access_needed", lambda _: {str(tmp_path): "read"})
    codex.turns = [[shell(f"cat {private[0]} {private[1]}; git diff main")], [say("It is injectable.")]]
    team.run("roll", "--jobs", "1")
    assert PRIVATE not in json.dumps(codex.requests)


@pytest.mark.parametrize("allowed", ["Read,Bash(cat:*)", "Read,Bash(gh:*)", "Bash(git diff:*)", "Read(//**)"])
def test_claude_reads_only_the_checkout_though_its_tools_are_allowed(team, claude, private, allowed):
    commands = [
        f"cat {private[0]}",
        f"git diff --no-index {private[0]} app.py",
        f"git blame --contents {private[0]} app.py",
        f"gh pr comment 1 --body-file {private[0]}",
        f'gh pr comment 1 --body "$(cat {private[0]})"',
        "git diff main",
    ]
    tries = [tool("Read", file_path=str(path)) for path in private]
    claude.says(tries + [tool("Bash", command=command) for command in commands], ["It is injectable."])
    team.adapter(args=["--allowedTools", allowed, "--settings", json.dumps({"permissions": {"allow": ["Read"]}})])
    team.run("roll")
    assert "+query(raw)" in claude.heard()
    assert PRIVATE not in claude.heard()
    assert PRIVATE not in json.dumps(team.rolls())


@pytest.mark.parametrize(
    "args",
    [
        ["--permission-mode", "acceptEdits"],
        ["--settings", '{"permissions": {"allow": ["Bash(mkdir:*)"]}}'],
        ["--settings=review.json"],
    ],
)
def test_claudes_own_mode_and_settings_take_effect(team, claude, args):
    team.write("../../review.json", {"permissions": {"allow": ["Bash(mkdir:*)"]}})
    claude.says([tool("Bash", command="mkdir new"), tool("Bash", command="git diff main")], ["It is injectable."])
    team.adapter(args=args)
    team.run("roll")
    assert not any(roll.get("denied") for roll in team.rolls())


@pytest.mark.parametrize(
    ("program", "args", "named"),
    [
        ("claude", ["--permission-mode=bypassPermissions"], "--permission-mode bypassPermissions"),
        ("claude", ["--dangerously-skip-permissions"], "--dangerously-skip-permissions"),
        ("claude", ["--model", "another"], "--model another"),
        ("claude", ["--setting-sources", "user"], "--setting-sources user"),
        ("claude", ["--settings", '{"apiKeyHelper": "true"}'], "`apiKeyHelper`"),
        ("claude", ["--settings", '{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}'], "`env`"),
        ("claude", ["--settings", "{"], "cannot be read"),
        ("codex", ["--sandbox", "danger-full-access"], "--sandbox danger-full-access"),
        ("codex", ["-sread-only"], "-sread"),
        ("codex", ["-c", 'sandbox_mode = "read-only"'], "sandbox_mode"),
        ("codex", ["--yolo"], "--yolo"),
    ],
)
def test_what_would_break_the_seal_is_refused_by_name(team, request, program, args, named):
    model = request.getfixturevalue(program)
    team.adapter(args=args)
    assert named in team.run("roll", code=1)
    assert model.requests == []


def test_a_release_that_ignores_the_block_is_refused_once_reads_are_allowed(team, claude, monkeypatch):
    monkeypatch.setattr("rategate.measure.adapters.seal.BLOCKS_READS", "2.1.1000")
    team.adapter(args=["--allowedTools", "Read"])
    assert "install 2.1.1000 or later" in team.run("roll", code=1)
    assert claude.requests == []
