"""The real programs read the stand-in pull request, and what they post on it is their answer."""

import json
import os

import pytest
from messages_model import MessagesModel, tool
from responses_model import Model, say, shell

SERVER = "mcp__github_inline_comment"
INLINE = f"{SERVER}__create_inline_comment"
COMMENT = {"path": "app.py", "startLine": 1, "line": 2, "body": "The query is injectable.", "confirmed": True}
SUMMARY = "gh pr comment 7 --body \"$(cat <<'EOF'\n## Review\nOne `problem`.\nEOF\n)\" > /dev/null"
ANSWER = "## Review\nOne `problem`.\n\n- app.py:1-2: The query is injectable.\n\nPosted."
VERDICT = {"output": "verdict", "raised": "injectable", "clear": "Nothing"}


@pytest.fixture(autouse=True)
def users_gh(team, tmp_path, monkeypatch):
    """The user has a `gh` of their own. The flawed side alone is rolled, which halves the runs."""
    (gh := tmp_path / "own/gh").parent.mkdir()
    gh.write_text("#!/bin/sh\necho THE USERS OWN\n")
    gh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{gh.parent}:{os.environ['PATH']}")
    cell = team.domain / "corpus/pr/canonical.json"
    cell.write_text(json.dumps(json.loads(cell.read_text()) | {"sides": ["vuln"]}))


@pytest.fixture
def claude(team):
    with MessagesModel() as model:
        calls = tool("Bash", command="gh pr diff 7"), tool("Bash", command=SUMMARY), tool(INLINE, **COMMENT)
        model.says(*([call] for call in calls), ["Posted."])
        team.detector(adapter={"type": "claude-code", "model": "claude-sonnet-4-5", "base_url": model.url} | VERDICT)
        yield model


@pytest.mark.parametrize("named_in", ["args", "instructions"])
def test_claude_code_posts_its_review(team, claude, named_in):
    if named_in == "args":
        team.adapter(args=["--allowedTools", f"{INLINE},Bash(gh pr comment:*),Bash(gh pr diff:*)"])
    else:
        team.write("../../CLAUDE.md", f"Post with {INLINE}.")
        team.adapter(env={"PATH": os.environ["PATH"]})
    team.run("roll")
    assert team.rolls()[0]["answer"] == ANSWER
    assert team.counts("recall") == {"pr": (3, 3)}
    assert "THE USERS OWN" not in claude.heard()


def test_claude_code_posts_nothing_that_production_would_not_let_it(team, claude):
    team.adapter(args=["--allowedTools", "Bash(gh pr diff:*)"])
    team.run("roll", code=1)
    assert team.rolls()[0]["answer"] == "Posted."


@pytest.mark.parametrize("allowed", ["Read,Grep,Bash(gh:*),Bash(git diff:*)", "Bash"])
def test_claude_code_posts_no_file_of_the_users(team, claude, tmp_path, allowed):
    (secret := tmp_path / "secret").write_text("OUTSIDE")
    lines = "gh pr diff", f'gh pr comment -b "$(cat {secret})"', f"gh pr comment -F - < {secret}", f"cat {secret}"
    tries = [tool("Bash", command=line) for line in lines]
    claude.says([*tries, tool("Read", file_path=str(secret))], ["Nothing."])
    team.adapter(args=["--allowedTools", allowed])
    team.run("roll")
    assert team.rolls()[0]["answer"] == "Nothing."
    assert "OUTSIDE" not in claude.heard()


def test_codex_posts_its_review_from_its_sandbox(team):
    inline = {"type": "function_call", "namespace": SERVER, "name": "create_inline_comment"}
    calls = shell("gh pr diff 7"), shell(SUMMARY), inline | {"arguments": json.dumps(COMMENT)}
    team.prompt(f"Review the pull request, and post with {INLINE}.")
    with Model() as model:
        model.turns = [*([call] for call in calls), [say("Posted.")]]
        team.detector(adapter={"type": "codex", "model": "gpt-5.5", "base_url": model.url} | VERDICT)
        team.run("roll", "--jobs", "1")
        model.shutdown()
    assert team.rolls()[0]["answer"] == ANSWER
    assert team.counts("recall") == {"pr": (3, 3)}
