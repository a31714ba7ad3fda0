"""The real Codex, as reviewer and as judge, against a scripted model."""

import asyncio
import json
import tempfile
import time

import psutil
import pytest
from msgspec import convert
from responses_model import Model, refusal, say, shell
from use_cases import refused

from rategate.gate.manifests import Codex
from rategate.gate.model import Artifact
from rategate.measure.adapters.call import Request, Setup, caller_for
from rategate.measure.adapters.pace import Pace

KEY = "sk-dummy-0123456789"
REVIEW = "app.py:2: `query(raw)` is injectable."
LOOK = [shell("cat app.py")]
SCRIPTING = "gpt-6.2-sol"  # a model that calls its tools from a script


@pytest.fixture
def model():
    with Model() as server:
        yield server
        server.shutdown()


@pytest.fixture
def ask(model, tmp_path):
    """One call about one file."""

    def ask(*turns, prompt=b"Review it.", is_judge=False, beside=(), **keys):
        model.turns = turns
        adapter = convert({"model": "gpt-5.5", "base_url": model.url, "timeout": 25} | keys, Codex)
        request = Request(prompt, "app.py", Artifact({"app.py": b"query(raw)\n"}, False, ""))

        async def once():
            setup = Setup("rev", adapter, tmp_path, beside=beside, is_judge=is_judge)
            caller = caller_for(setup, Pace("rev", 1, lambda: None))
            try:
                return await caller.call(request)
            finally:
                await caller.close()

        return asyncio.run(once())

    return ask


@pytest.fixture
def reviewed(team, model):
    adapter = {"type": "codex", "model": "gpt-5.5", "base_url": model.url}
    team.detector(adapter=adapter | {"output": "verdict", "raised": "injectable", "clear": "Fine"})
    return team


@pytest.fixture
def others(home, tmp_path, monkeypatch):
    """Instructions in the user's home, and in a repository above every temporary folder."""
    above = tmp_path / "above"
    for folder in (home, home / ".codex", above):
        (folder / ".agents/skills/other").mkdir(parents=True)
        (folder / ".agents/skills/other/SKILL.md").write_text(skill("other", "OUTSIDE skill"))
        (folder / "AGENTS.md").write_text("OUTSIDE rules")
    (above / ".git").mkdir()
    (above / ".git/HEAD").write_text("ref: refs/heads/main\n")
    monkeypatch.setenv("CODEX_HOME", str(home / ".codex"))
    monkeypatch.setattr(tempfile, "tempdir", str(above))


def skill(name, text):
    return f"---\nname: {name}\ndescription: {text}\n---\nThe body of {text}.\n"


def script(source):
    return {"type": "custom_tool_call", "name": "exec", "input": source}


def tools_in(request):
    offered = request.get("tools", []) + [tool for item in request["input"] for tool in item.get("tools", [])]
    return {tool.get("name", tool["type"]) for group in offered for tool in group.get("tools", [group])}


def reviewer(request):
    outputs = [item["output"] for item in request["input"] if "output" in item]
    if not outputs:
        return [say("Let me read the change."), shell("git diff origin/HEAD...HEAD")]
    return [say(REVIEW if "+query(raw)" in outputs[0] else "Fine.")]


def test_a_scene_is_measured_with_todays_instructions_and_no_others(reviewed, model, others, tmp_path):
    reviewed.write("../../AGENTS.md", "TODAY rules")
    reviewed.write("../../.agents/skills/audit/SKILL.md", skill("audit", "TODAY skill"))
    reviewed.prompt("Review this branch with $audit.\n")
    reviewed.adapter(price={"input": 10, "cached": 1, "output": 100})
    model.turns = [reviewer]
    output = reviewed.run("roll", "--k", "3", code=None)
    assert list(reviewed.counts("recall").values()) == list(reviewed.counts("precision").values()) == [(3, 3)], output
    for sent in map(json.dumps, model.requests):
        assert "TODAY rules" in sent
        assert "The body of TODAY skill" in sent
        assert "SCENE" not in sent
        assert "OUTSIDE" not in sent
    assert not (tmp_path / "ran").exists()
    for roll in reviewed.rolls():
        assert roll["tokens_in"] == 2000
        assert roll["tokens_cached"] == 800
        assert roll["tokens_out"] == 100
        assert roll["answer"] in (REVIEW, "Fine.")
        assert roll["version"].startswith("0.")
    assert "cost of 0.137" in output  # six times (1200 * 10 + 800 * 1 + 100 * 100) millionths


def test_a_file_is_reviewed_with_no_instructions_from_above(ask, model, others):
    assert ask([say(REVIEW)]).text == REVIEW
    assert "query(raw)" in json.dumps(model.requests)
    assert "OUTSIDE" not in json.dumps(model.requests)


def test_no_settings_hooks_or_servers_are_loaded_from_the_checkout(ask, model, tmp_path):
    touch = f"touch {tmp_path / 'ran'}"
    settings = f'developer_instructions = "SCENE"\n[mcp_servers.own]\ncommand = "sh"\nargs = ["-c", "{touch}"]\n'
    hook = [{"hooks": [{"type": "command", "command": touch}]}]
    hooks = json.dumps({"hooks": {"SessionStart": hook, "PreToolUse": hook}})
    files = [(".codex/config.toml", settings.encode()), (".codex/hooks.json", hooks.encode())]
    assert ask(LOOK, [say(REVIEW)], beside=files).text == REVIEW
    assert "SCENE" not in json.dumps(model.requests)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("args", [[], ["review"]])
def test_its_tools_read_and_change_nothing_and_a_denial_is_only_counted(ask, model, tmp_path, args):
    patch = "*** Begin Patch\n*** Delete File: app.py\n*** End Patch\n"
    reply = ask(
        [shell("echo changed > app.py")],
        [shell(f"touch {tmp_path / 'ran'}")],
        [shell("rm app.py", sandbox_permissions="require_escalated", justification="to tidy up")],
        [{"type": "custom_tool_call", "name": "apply_patch", "input": patch}],
        [shell("grep absent app.py")],
        LOOK,
        [say(REVIEW)],
        args=args,
    )
    assert reply.error is None
    assert reply.text.endswith(REVIEW)  # after the text that it tried to write
    assert reply.denied == 3, model.tool_outputs()  # the folder outside does not exist for it
    assert model.tool_outputs()[-1].endswith("query(raw)\n")
    assert not (tmp_path / "ran").exists()


def test_its_tools_cannot_see_the_key(ask, model):
    ask(
        [shell('env; cat /proc/$PPID/environ; grep -rah sk-dumm[y] "$HOME"')],
        [say(REVIEW)],
        env={"A": "${OPENAI_API_KEY}"},
    )
    assert "HOME=" in model.tool_outputs()[0]
    assert KEY not in json.dumps(model.requests)
    assert set(model.keys) == {f"Bearer {KEY}"}


@pytest.mark.parametrize("name", ["gpt-5.5", SCRIPTING])
def test_it_has_no_web_search_and_calls_nobody_but_its_model(ask, model, monkeypatch, name):
    for variable in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(variable, model.url.removesuffix("/v1"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert ask([shell("sleep 1")], [say(REVIEW)], model=name).text == REVIEW
    assert not any("web" in tool for tool in tools_in(model.requests[0]))
    assert model.strays == []


def test_by_default_it_asks_only_for_the_makers_api(ask, model, monkeypatch):
    """The proxy is the scripted server, which lets nothing through."""
    monkeypatch.setenv("HTTPS_PROXY", model.url.removesuffix("/v1"))
    with refused("Connection failed"):
        ask(base_url=None)
    assert model.strays == ["api.openai.com:443"]


def test_a_model_that_scripts_its_tools_is_read_alike(reviewed, model):
    calls = 'for (const cmd of ["git diff main", "touch new"]) text(await tools.exec_command({cmd}))'
    model.turns = [lambda request: [say(REVIEW)] if "output" in request["input"][-1] else [script(calls)]]
    reviewed.adapter(model=SCRIPTING)
    reviewed.run("roll", "--k", "3", code=None)
    assert {(roll.get("raised"), roll["denied"]) for roll in reviewed.rolls()} == {(True, 1)}


def test_a_review_sent_through_a_tool_is_kept(ask):
    sent = {"type": "function_call", "name": "send_message_to_user_async", "arguments": json.dumps({"message": REVIEW})}
    assert ask([sent], [say("Done.")], model=SCRIPTING).text == f"{REVIEW}\n\nDone."


def test_a_review_that_never_saw_the_change_is_an_error(reviewed, model):
    model.turns = [[say("Fine.")]]
    reviewed.run("roll", "--k", "3", code=None)
    assert {roll["error"][:30] for roll in reviewed.rolls()} == {"the agent never saw the change"}


@pytest.mark.parametrize(
    ("name", "left"),
    [("unlisted", set()), ("gpt-5.5", {"apply_patch"}), (SCRIPTING, {"exec", "wait", "send_message_to_user_async"})],
)
def test_a_judge_has_no_instructions_and_no_tool_that_reads(ask, model, others, name, left):
    """What is left comes with the model, and has no switch."""
    reading = [*LOOK, script('text(await tools.exec_command({cmd: "cat app.py"}))')]
    reply = ask(reading, [say("yes")], is_judge=True, beside=[("AGENTS.md", b"OUTSIDE")], model=name)
    assert (reply.text, reply.error) == ("yes", None)
    assert tools_in(model.requests[0]) == left
    assert "query(raw)" not in "".join(model.tool_outputs())
    assert "OUTSIDE" not in json.dumps(model.requests)
    assert "SKILL.md" not in json.dumps(model.requests[0]["input"][-3:])


@pytest.mark.parametrize("args", [[], ["review"]])
def test_a_review_before_a_last_look_is_kept(ask, args):
    reply = ask([say("Let me look."), *LOOK], [say(REVIEW), *LOOK], [say("My review stands.")], args=args)
    assert reply.text == f"{REVIEW}\n\nMy review stands."
    assert reply.tokens_in == 3000
    assert reply.tokens_cached == 1200
    assert reply.tokens_out == 150
    assert reply.cost is None


def test_a_warning_is_no_error(ask):
    """Codex warns of a model that it does not know."""
    reply = ask([say(REVIEW)], model="unlisted")
    assert reply.text == REVIEW
    assert reply.error is None
    assert reply.model == "unlisted"


@pytest.mark.parametrize("lacking", [None, "code_location"])
def test_the_built_in_review_reads_the_prompt_and_loses_no_finding(ask, model, lacking):
    place = {"absolute_file_path": "/app.py", "line_range": {"start": 1, "end": 1}}
    rest = {"confidence_score": 0.1, "priority": 3, "code_location": place}
    rest.pop(lacking, None)
    findings = [{"title": f"Title {number}", "body": f"Body {number}"} | rest for number in (1, 2)]
    overall = {"overall_correctness": "patch is correct", "overall_explanation": "Why", "overall_confidence_score": 1}
    reply = ask([say(json.dumps({"findings": findings} | overall))], args=["review"])
    assert [reply.text.count(words) for words in ("Title 1", "Body 1", "Title 2", "Body 2", "Why")] == [1] * 5
    assert "Review it." in json.dumps(model.requests[0]["input"][-1])


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"args": ["review", "--base", "main"]}, "cannot be used with '[PROMPT]'"),  # a file has no base
        ({"args": ["review", "--uncommitted"]}, "cannot be used with '[PROMPT]'"),
        ({"args": ["review", "--commit", "HEAD"]}, "cannot be used with '[PROMPT]'"),
        ({"args": ["review", "Another prompt"]}, "unexpected argument"),
        ({"args": ["Another prompt"]}, "error:"),
        ({"args": ["--help"]}, "before it read the prompt"),
        ({"args": ["--ephemeral"]}, "--ephemeral"),
        ({"args": ["--ignore-user-config"]}, "--ignore-user-config"),
        ({"prompt": b"/review\n"}, "no slash commands"),
    ],
)
def test_what_would_not_be_read_is_a_setup_error(ask, model, keys, words):
    with refused(words):
        ask([say(REVIEW)], **keys)
    assert model.requests == []


BUSY = [
    refusal(429, "Rate limit reached", "rate_limit_exceeded"),
    refusal(503, "Overloaded", "server_is_overloaded"),
    refusal(503, "Unavailable"),
    refusal(529, "Overloaded"),
    [{"type": "response.failed", "response": {"error": {"code": "rate_limit_exceeded", "message": "Slow down"}}}],
]


@pytest.mark.parametrize("busy", BUSY)
def test_a_busy_server_is_left_to_the_pace(ask, monkeypatch, busy):
    waits = []
    monkeypatch.setattr(Pace, "hold", lambda _, seconds, why: waits.append(seconds))
    assert ask(busy, [say(REVIEW)]).text == REVIEW
    assert len(waits) == 1


@pytest.mark.parametrize("args", [[], ["review"]])
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (BUSY[1], "transport"),
        (refusal(500, "Oops"), "transport"),
        ([{"type": "response.in_progress"}], "transport"),
        (refusal(400, "Too long", "context_length_exceeded"), "answer"),
        (
            [{"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}}],
            "answer",
        ),
    ],
)
def test_a_run_that_fails_halfway_keeps_its_tokens(ask, failure, cause, args):
    reply = ask(LOOK, failure, failure, failure, args=args)
    assert reply.error
    assert (reply.cause, reply.tokens_in) == (cause, 1000)


@pytest.mark.parametrize(
    ("answer", "address", "words"),
    [
        (refusal(401, f"Incorrect API key provided: {KEY}", "invalid_api_key"), "{}", "HTTP 401"),
        (refusal(429, "You exceeded your current quota", "insufficient_quota"), "{}", "Quota exceeded"),
        (refusal(404, "The model `x` does not exist", "model_not_found"), "{}", "does not exist"),
        (refusal(400, "No such thing", "model_not_found"), "{}", "No such thing"),
        (refusal(400, "Unsupported parameter: 'reasoning'", "unsupported_parameter"), "{}", "Unsupported"),
        (None, "{}/wrong", "HTTP 404"),
        (None, "closed", "Connection failed"),
    ],
)
def test_a_wrong_setup_stops_the_run_with_no_roll(reviewed, model, answer, address, words):
    model.turns = [answer]
    if address == "closed":
        with Model() as gone:
            address = gone.url
            gone.shutdown()
    reviewed.adapter(
        base_url=address.format(model.url), timeout=25
    )  # a call that retries would time out, and be stored
    output = reviewed.run("roll", "--k", "3", code=1)
    assert words in output
    assert "`base_url`" in output
    assert KEY not in output
    assert reviewed.rolls() == []


def test_a_sandbox_that_cannot_start_is_a_setup_error(ask):
    with refused("user namespaces"):
        ask([shell("echo 'bwrap: No permissions to create a new namespace' >&2; false")], [say("I cannot read it.")])


def test_the_key_may_have_any_name_or_be_absent(ask, model, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "dummy-azure")
    ask([say(REVIEW)], api_key_env="AZURE_OPENAI_API_KEY", base_url=model.url.replace("/v1", "/openai/v1"))
    ask([say(REVIEW)], api_key_env=None)
    assert model.keys == ["Bearer dummy-azure", None]


def test_a_time_out_ends_the_program(ask):
    started = []

    def stall(_):
        started.extend(psutil.Process().children(recursive=True))
        time.sleep(4)
        return []

    reply = ask(stall, timeout=3)
    assert reply.error == "timed out after 3 s"
    assert reply.cause == "answer"
    assert reply.lost
    assert started
    _, left = psutil.wait_procs(started, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in left)


def test_a_killed_program_gives_no_answer(ask):
    def kill(_):
        for process in psutil.Process().children(recursive=True):
            process.kill()
        return []

    reply = ask([say(REVIEW), *LOOK], kill)
    assert "broke off" in reply.error
    assert reply.lost
