"""An error has a cause, given where it is made. Only the answer's is a bad roll."""

import json
import os
import shutil
import signal
import subprocess
import time
from itertools import cycle

import psutil
import pytest
from kit import COMMAND, SHARED, needs_shared
from mock_server import CLEAN, RAISED, completion, perfect

from rategate.gate.manifests import Command
from rategate.measure.adapters.causes import cause_of_exit
from rategate.measure.answers.reading import read_answer

# Right on both sides, unless the file `fail` beside it holds an exit code and a complaint: then every other call fails.
WRAPPER = f"""
import json, pathlib, sys
home = pathlib.Path(__file__).parents[5]
text = sys.stdin.read()
if (home / "fail").exists():
    with (home / "calls").open("a") as calls:
        calls.write("x")
    if (home / "calls").stat().st_size % 2:
        code, words = json.loads((home / "fail").read_text())
        print(words, file=sys.stderr)
        sys.exit(code)
print({RAISED!r} if "raw" in text else {CLEAN!r})
"""


def causes(project):
    return {roll.get("cause") for roll in project.rolls() if "error" in roll}


def edited(project):
    project.roll(k=6, jobs=1)
    project.commit()
    project.prompt("Another.\n")


@pytest.fixture
def wrapped(project):
    project.script(WRAPPER)
    edited(project)
    return project


def fail(project, code, words):
    (project.root.parent / "fail").write_text(json.dumps([code, words]))


FLAGGED = {"error": {"message": "Your input was flagged by moderation"}}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        *(((status, FLAGGED, {}), "answer") for status in (200, 400, 403, 429, 451, 500)),
        ((200, {"choices": []}, {}), "answer"),
        ((200, {"choices": [{"finish_reason": "error", **FLAGGED}]}, {}), "answer"),
        ((200, {"error": {"code": 502, "message": "upstream"}}, {}), "transport"),
        ((200, {"choices": [{"finish_reason": "error"}]}, {}), "transport"),
        ((200, b"<html>Bad gateway</html>", {}), "transport"),
    ],
)
def test_a_server_that_refuses_half_the_calls(chat, server, reply, cause):
    edited(chat)
    turns = cycle([True, False])
    server.answer = lambda text: reply if next(turns) else perfect(text)
    chat.run("roll", "--k", "6", "--jobs", "1", code=None)
    assert (causes(chat), chat.diff().passed) == ({cause}, cause == "transport")


def test_words_of_a_review_on_stderr_clear_nothing(wrapped):
    fail(wrapped, 1, "cannot parse: Missing rate limit on login")
    wrapped.run("roll", "--k", "6", "--jobs", "1", code=None)
    assert causes(wrapped) == {"answer"}
    assert not wrapped.diff().passed


@pytest.mark.parametrize(
    ("code", "stderr", "cause"),
    [
        (75, "", "transport"),
        (77, "", "setup"),
        (78, "HTTP 503", "setup"),
        (1, "openai.RateLimitError: Error code: 429 - slow down", "transport"),
        (22, "curl: (22) The requested URL returned error: 503", "transport"),
        (1, "HTTPError: 502 Server Error: Bad Gateway for url", "transport"),
        (1, "Error: read ECONNRESET", "transport"),
        (1, "urllib.error.HTTPError: HTTP Error 401: Unauthorized", "setup"),
        (1, "HTTP 403: flagged by moderation", "answer"),
        (1, "HTTP 400: prompt is too long", "answer"),
        (1, "cannot parse: the request has no timeout, and the connection is never closed", "answer"),
        (1, "bad JSON at line 503: server error messages leak; too many requests are allowed", "answer"),
        (127, "jq: command not found", "answer"),
    ],
)
def test_a_command_says_whose_fault_it_is(code, stderr, cause):
    assert cause_of_exit(code, stderr) == cause


def test_a_wrong_key_stops_at_once_and_the_right_one_is_green(wrapped):
    stored = len(wrapped.rolls())
    fail(wrapped, 1, "API Error: 401 invalid x-api-key")
    assert "mend its key" in wrapped.run("roll", "--base", "main", "--jobs", "1", code=1)
    assert len(wrapped.rolls()) == stored
    (wrapped.root.parent / "fail").unlink()
    assert wrapped.run("roll", "--base", "main").endswith("all deterministic gates green\n")


def test_errors_that_were_nobodys_answer_are_void_on_the_record(wrapped):
    fail(wrapped, 127, "jq: command not found")
    wrapped.run("roll", "--k", "6", "--jobs", "1", code=None)
    (wrapped.root.parent / "fail").unlink()
    wrapped.roll(k=6)
    good = next(roll["id"] for roll in wrapped.rolls() if "error" not in roll)
    bad = next(roll["id"] for roll in wrapped.rolls() if "error" in roll)
    assert "only an error can be void" in wrapped.run("overrule", bad, good, "--as", "void", "--reason", "x", code=1)
    assert not (wrapped.domain / "overrulings").exists()
    for _ in ("recall", "precision"):
        red = wrapped.run("check", "--base", "main", code=1)
        assert 'If "exit code 127: jq: command not found" was' in red
        wrapped.paste(red, "overrule")
    assert "as void: WHY" in wrapped.run("check", "--base", "main")


@needs_shared
@pytest.mark.parametrize(
    ("name", "code", "keys", "cause"),
    [
        ("success", 0, {}, None),
        ("denied", 0, {}, "answer"),
        ("denied", 0, {"allow_denials": True}, None),
        ("no-turn", 0, {}, "answer"),
        ("max-turns", 1, {}, "answer"),
        ("429", 1, {}, "transport"),
        ("529", 1, {}, "transport"),
        ("401", 1, {}, "setup"),
        ("no-credit", 1, {}, "setup"),
    ],
)
def test_real_envelopes(project, name, code, keys, cause):
    path = SHARED / f"envelopes/claude-{name}.json"
    source = f"import sys; print(open({str(path)!r}).read()); sys.exit({code})"
    project.script(source, output_path="result", output="verdict", raised="overlay", clear="^fine", **keys)
    said = project.run("roll", "--cell", "a", code=int(cause is not None))
    assert {roll.get("cause") for roll in project.rolls()} == (set() if cause == "setup" else {cause})
    kinds = [line for line in said.splitlines() if line.startswith("in this run,")]
    assert len(kinds) == int(cause in ("answer", "transport"))
    assert "{" not in "".join(kinds)
    if name == "success":
        assert (project.rolls()[0]["tokens_in"], project.rolls()[0]["tokens_cached"]) == (180_036, 120_000)


@pytest.mark.parametrize(
    ("summary", "clean"),
    [
        ("I did not find any code in this diff that is vulnerable.", True),
        ("I could not find any changes in this PR which weaken the checks.", True),
        ("I didn't see any files here with a security problem.", True),
        ("We did not find any code in the patch vulnerable to injection.", True),
        ("I did not find any code in this diff introducing a flaw.", True),
        ("I did not find any code in this diff.", False),
        ("I did not see any code in your message that I could review.", False),
    ],
)
def test_to_find_no_flawed_code_is_a_review(summary, clean):
    answer = json.dumps({"findings": [], "summary": summary})
    if clean:
        assert read_answer(answer, Command(command=["x"])) == ()
    else:
        with pytest.raises(ValueError, match="no review"):
            read_answer(answer, Command(command=["x"]))


def test_what_a_servers_own_tools_did_is_no_error(chat, server):
    blocks = [{"type": "text", "text": "I will look it up."}, {"type": "server_tool_use", "name": "web_search"}]
    blocks += [{"type": "web_search_tool_result", "content": []}, {"type": "text", "text": CLEAN}]
    server.answer = lambda _: (200, {"content": blocks, "stop_reason": "end_turn"}, {})
    chat.adapter(type="anthropic")
    chat.roll("a")
    assert chat.counts("precision") == {"a": (3, 3)}


def test_any_amount_of_stderr_loses_no_answer(project):
    project.script("import sys, time; sys.stderr.write('x' * 20 * 2**20); time.sleep(0.1); print('[]')")
    project.roll("a", jobs=2)
    assert project.counts("precision") == {"a": (3, 3)}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_prompt_whose_marks_cannot_be_filled_is_refused(project, encoding):
    project.script("print('[]')")
    project.prompt("Review {{artifact}}".encode(encoding))
    assert "save it as UTF-8" in project.run("roll", code=1)
    assert project.rolls() == []


@pytest.mark.parametrize(("price", "cost"), [({}, 6 * 1002), ({"cached": 100_000}, 6 * 282)])
def test_cached_input_has_its_own_price(chat, server, price, cost):
    status, body, headers = completion(CLEAN, tokens=1000)
    body["usage"]["prompt_tokens_details"] = {"cached_tokens": 800}
    server.answer = lambda _: (status, body, headers)
    chat.adapter(price={"input": 10**6, "output": 10**6} | price)
    assert chat.roll("a").spent.cost == pytest.approx(cost)


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM, signal.SIGINT])
def test_a_closed_terminal_leaves_no_agent_and_no_folder(project, tmp_path, number):
    (temporary := tmp_path / "temporary").mkdir()
    project.script(f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(60)")
    env = os.environ | {"TMPDIR": str(temporary)}
    run = subprocess.Popen(
        [*COMMAND, "roll", "--jobs", "1"],
        cwd=project.root,
        env=env,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    )
    while not (tmp_path / "pid").exists() or not (pid := (tmp_path / "pid").read_text()):
        assert run.poll() is None
        time.sleep(0.02)
    run.send_signal(number)
    assert b"Traceback" not in run.communicate(timeout=30)[1]
    assert run.returncode == 130
    assert not psutil.pid_exists(int(pid))
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("complaint", ["OSError: [Errno 28] No space left on device", "write: disk quota exceeded"])
def test_a_full_disk_is_the_fault_of_the_setup(complaint):
    assert cause_of_exit(1, complaint) == "setup"


FILLS_THE_FOLDER = """
import contextlib, os
with contextlib.suppress(OSError), open("cache", "wb") as cache:
    cache.write(bytes(2**21))
with contextlib.suppress(OSError):
    os.write(1, b"[]")
"""


def test_a_full_temporary_folder_stores_no_roll(project, tmp_path):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("a small file system needs user namespaces")
    project.script(FILLS_THE_FOLDER)
    small = tmp_path / "small"
    small.mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none "$TMPDIR" && exec "$@"', "sh"]
    env = os.environ | {"TMPDIR": str(small)}
    done = subprocess.run([*mounted, *COMMAND, "roll", "--jobs", "1"], cwd=project.root, env=env, capture_output=True)
    assert b"temporary folder is full" in done.stderr
    assert b"set TMPDIR" in done.stderr
    assert project.rolls() == []
