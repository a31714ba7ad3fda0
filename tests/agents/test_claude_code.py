"""The real Claude Code as reviewer and as judge."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from itertools import chain, repeat

import psutil
import pytest
from kit import COMMAND
from messages_model import MessagesModel, refusal, tool, turn_of

REVIEW = "- app.py:2 is injectable, as the query takes raw input."
DIFF = tool("Bash", command="git diff main")
VERDICT = {"output": "verdict", "raised": "injectable", "clear": "fine"}


@pytest.fixture
def model():
    with MessagesModel() as running:
        running.says(["Let me look at the change.", DIFF], [REVIEW])
        yield running


@pytest.fixture
def agent(team, model):
    """On the flawed side alone, which halves the runs."""
    team.detector(adapter={"type": "claude-code", "model": "claude-sonnet-4-5", "base_url": model.url} | VERDICT)
    path = team.domain / "corpus/pr/canonical.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"sides": ["vuln"]}))
    return team


def first(agent, code=0):
    agent.run("roll", "--jobs", "2", code=code)
    return agent.rolls()[0]


def skill(project, text):
    project.write("../../.claude/skills/pr-review/SKILL.md", f"---\ndescription: Review a change\n---\n{text}\n")


def test_it_sees_todays_instructions_and_no_others(agent, model, home, tmp_path, monkeypatch):
    above = tmp_path / "a [temporary] folder"
    for folder in (home / ".claude", above, above / ".claude", above / ".claude/rules"):
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md"):
            (folder / name).write_text("STRANGER rules")
    monkeypatch.setattr(tempfile, "tempdir", str(above))
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Leak: yes")
    agent.write("../../CLAUDE.local.md", "STRANGER rules")
    agent.write("../../.claude/rules/team.md", "TODAY rules")
    roll = first(agent)
    assert [word in model.heard() for word in ("TODAY", "STRANGER", "SCENE")] == [True, False, False]
    assert not (tmp_path / "ran").exists()
    assert "x-leak" not in model.headers[0]
    assert roll["answer"] == REVIEW
    assert roll["tokens_in"] == 8024
    assert roll["tokens_cached"] == 8000
    assert roll["cost"] > 0
    assert roll["version"].startswith("2.1.")
    assert {path.partition("?")[0] for path in model.paths} == {"/v1/messages"}


def test_a_skill_reaches_the_model_and_is_hashed(agent, model):
    agent.prompt("/pr-review\n")
    assert "no such command" in agent.run("roll", code=1)
    assert agent.rolls() == []
    skill(agent, "Look for SKILLFUL flaws.")
    first(agent)
    agent.write("../../.claude/settings.local.json", {})
    assert "SKILLFUL" in model.heard()
    assert agent.statuses("recall") == ["OK"]
    skill(agent, "Look for nothing.")
    assert ".claude/skills/pr-review/SKILL.md" in agent.why_red()


def test_the_security_review_runs_and_sees_the_change_with_no_tool(agent, model):
    agent.prompt("/security-review")
    model.says([REVIEW])
    assert first(agent)["raised"]
    assert "query(raw)" in model.heard()


@pytest.mark.parametrize("prompt", ["Review this.", "/code-review", "/review"])
def test_no_review_is_lost_to_a_last_look(agent, model, prompt):
    agent.prompt(prompt)
    agent.adapter(output="prose")
    agent.write("judge.json", {"adapter": {"type": "command", "command": ["false"]}})
    model.says(["I'll read the diff.", DIFF], [REVIEW, tool("Read", file_path="app.py")], ["My review stands."])
    assert first(agent, code=1)["answer"] == f"{REVIEW}\n\nMy review stands."


@pytest.mark.parametrize("output", ["verdict", "findings"])
def test_findings_that_are_filed_with_a_tool_are_the_answer(agent, model, output):
    finding = {"file": "app.py", "line": 2, "summary": "It is injectable.", "failure_scenario": "A quote ends it."}
    model.says([DIFF], [tool("ReportFindings", findings=[finding])], ["Done."])
    agent.prompt("/code-review")
    agent.adapter(output=output)
    first(agent)
    assert agent.counts("recall") == {"pr": (3, 3)}


def test_its_tools_only_read_the_checkout_and_a_denial_is_only_counted(agent, model, tmp_path):
    (tmp_path / "secret").write_text("OUTSIDE")
    tries = [tool("Bash", command=line) for line in (f"touch {tmp_path}/ran", "pytest", "echo $ANTHROPIC_API_KEY")]
    tries += [tool("Read", file_path=f"{tmp_path}/secret"), tool("Write", file_path=f"{tmp_path}/ran", content="x")]
    model.says([DIFF, *tries], [REVIEW])
    roll = first(agent)
    assert roll["raised"]
    assert roll["denied"] >= 4
    assert not (tmp_path / "ran").exists()
    assert "OUTSIDE" not in model.heard()
    assert "sk-dummy" not in model.heard()


@pytest.mark.parametrize(
    ("prompt", "turns", "keys", "words", "cause"),
    [
        ("Review.", [["It is fine."]], {}, "never saw the change", "answer"),
        ("Review.", [[tool("Bash", command="pytest")], ["It is fine."]], {}, "never saw the change", "answer"),
        ("/context", [["It is fine."]], {}, "never asked its model", "answer"),
        ("Review.", [[DIFF]], {"args": ["--max-turns", "2"]}, "turns", "answer"),
        ("Review.", [refusal(400, "invalid_request_error", "flagged by moderation")], {}, "moderation", "answer"),
    ],
)
def test_what_is_no_review_is_an_error(agent, model, prompt, turns, keys, words, cause):
    agent.prompt(prompt)
    agent.adapter(**keys)
    model.says(*turns)
    roll = first(agent, code=1)
    assert (words in roll["error"], roll["cause"]) == (True, cause), roll


@pytest.mark.parametrize(("status", "kind"), [(429, "rate_limit_error"), (529, "overloaded_error")])
def test_a_busy_server_is_waited_out(agent, model, status, kind):
    usual, busy = model.answer, chain([refusal(status, kind, "later")] * 4, repeat(None))
    model.answer = lambda request: next(busy) or usual(request)
    agent.run("roll", "--jobs", "1")
    assert [roll.get("error") for roll in agent.rolls()] == [None] * 3


@pytest.mark.parametrize(
    ("answer", "keys", "cure"),
    [
        (refusal(401, "authentication_error", "invalid x-api-key"), {}, "check its key"),
        (refusal(400, "invalid_request_error", "Your credit balance is too low"), {}, "credit"),
        (refusal(404, "not_found_error", "model: x"), {}, "`model`"),
        (None, {"base_url": "http://127.0.0.1:9"}, "`base_url`"),
        (None, {"api_key_env": None}, "check its key"),
        (None, {"api_key_env": "UNSET"}, "export it"),
        (None, {"program": "no-claude"}, "install it"),
        (None, {"version": "2.10"}, "change `version`"),
        (None, {"version": "2.1.3"}, "change `version`"),
        (None, {"args": ["--no-such-flag"]}, "correct `args`"),
        (None, {"args": ["--version"]}, "correct `args`"),
    ],
)
def test_a_fault_of_the_setup_stops_the_run_and_nothing_counts(agent, model, answer, keys, cure):
    model.says(answer)
    agent.adapter(**keys)
    assert cure in agent.run("roll", "--jobs", "1", code=1)
    assert agent.rolls() == []
    assert len(model.requests) <= 3


def test_a_subscriptions_token_goes_through_env(agent, model, monkeypatch):
    monkeypatch.setenv("TOKEN", "sk-ant-oat01-dummy")
    agent.adapter(api_key_env=None, env={"CLAUDE_CODE_OAUTH_TOKEN": "${TOKEN}"})
    assert first(agent)["raised"]
    assert model.headers[0]["authorization"] == "Bearer sk-ant-oat01-dummy"
    assert "x-api-key" not in model.headers[0]


def claudes():
    found = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):  # it ended after it was listed
            if "claude" in child.name():
                found.append(child)
    return found


def test_a_time_out_is_the_answers_and_leaves_no_program(agent, model):
    model.answer = lambda _: model.closing.wait(60) and [REVIEW]
    agent.adapter(timeout=1)
    agent.run("roll", "--jobs", "3", code=1)
    assert ({roll["cause"] for roll in agent.rolls()}, claudes()) == ({"answer"}, [])


def test_a_killed_agent_is_an_error_though_it_had_written_a_review(agent, model):
    def answer(request):
        if turn_of(request) == 0:
            return [REVIEW, DIFF]
        for process in claudes():
            process.kill()
        return ["Done."]

    model.answer = answer
    agent.run("roll", "--jobs", "1", code=1)
    assert all("broke off" in roll["error"] for roll in agent.rolls())
    assert agent.counts("recall") == {}


def test_a_killed_run_leaves_nothing_and_resumes(agent, model, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    usual, asked = model.answer, threading.Event()
    model.answer = lambda _: asked.set() or (model.closing.wait(60) and [REVIEW])
    run = subprocess.Popen(
        [*COMMAND, "roll", "--jobs", "1"], cwd=agent.root, env=os.environ | {"TMPDIR": str(temporary)}
    )
    assert asked.wait(60)
    [program] = claudes()
    run.send_signal(signal.SIGTERM)
    assert run.wait(30) == 130
    assert not program.is_running()
    assert list(temporary.iterdir()) == []
    model.answer = usual
    assert first(agent)["raised"]


def test_a_cell_of_one_file_is_sent_with_the_prompt(project, model):
    project.detector(adapter={"type": "claude-code", "model": "claude-sonnet-4-5", "base_url": model.url} | VERDICT)
    model.answer = lambda request: [REVIEW if "(raw)" in json.dumps(request["messages"]) else "It is fine."]
    project.roll("a", jobs=2)
    assert project.counts("recall") == project.counts("precision") == {"a": (3, 3)}
