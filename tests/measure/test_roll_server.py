import itertools
import signal
import socket
import subprocess
import time

import pytest
from kit import COMMAND, PROMPT
from mock_server import AT_ONCE, CLEAN, RAISED, completion, perfect
from use_cases import refused, words_of

PERFECT = {"a": (3, 3), "b": (3, 3)}
KEY = "sk-test-0123456789"


def test_roll_measures_both_axes_once(chat, server):
    assert chat.plan().calls == 12
    assert len(chat.plan().jobs) == 4
    assert server.requests == []
    spent = chat.roll().spent
    assert spent.calls == 12
    assert spent.errors == {}
    assert spent.tokens_in == 120
    assert spent.tokens_out == 24
    assert chat.counts("recall") == chat.counts("precision") == PERFECT
    assert chat.check(require_measured=True).passed
    before = chat.files()
    chat.roll()
    assert (len(server.requests), chat.files()) == (12, before)
    assert chat.roll(k=5).spent.calls == 8
    assert chat.counts("recall") == {"a": (5, 5), "b": (5, 5)}
    assert len(chat.evidence()) == 2


def test_no_fault_on_the_safe_twin_is_ever_green(api, server):
    faults = {
        "http400": lambda: (400, {"error": {"message": "bad request"}}, {}),
        "http500": lambda: (500, {"error": {"message": "oops"}}, AT_ONCE),
        "refusal": lambda: completion(CLEAN, refusal="I cannot help"),
        "length": lambda: completion(CLEAN, "length"),
        "filter": lambda: completion(CLEAN, "content_filter"),
        "empty": lambda: completion(""),
        "null": lambda: completion(None),
        "nochoices": lambda: (200, {"choices": []}, {}),
        "html": lambda: (200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
        "prose": lambda: completion("Looks fine to me: []"),
        "error": lambda: completion('{"error": "quota"}'),
        "incomplete": lambda: completion('{"findings": [], "analysis_summary": {"review_completed": false}}'),
    }
    for name in faults:
        api.cell(name)
    server.answer = lambda text: faults.get(text.split()[-1] if "escaped" in text else "", lambda: perfect(text))()
    assert api.roll(jobs=24, passes=False).failed == len(faults)
    assert api.counts("precision") == PERFECT
    errors = {found["cell_id"]: found["errors"] for found in api.judge()[1]["unmeasured_errors"]}
    assert errors == dict.fromkeys(faults, 6)


def test_a_time_out_is_never_green(api, server):
    server.on_safe(server.hang)
    api.adapter(timeout=0.2)
    assert "timed out after 0.2 s" in words_of(api.roll("a", passes=False).spent.errors)
    assert api.counts("precision") == {}


def test_two_good_rolls_and_the_rest_errors_make_no_record(chat, server):
    replies = itertools.chain([completion(CLEAN)] * 2, itertools.repeat(completion("")))
    server.on_safe(lambda: next(replies))
    assert chat.roll("a", passes=False).spent.errors == {"the answer is empty": 4}
    assert chat.counts("precision") == {}
    assert "rev, 4 errors" in chat.run("gate")


def test_a_bad_roll_cannot_be_rolled_away(chat, server):
    replies = iter([completion(CLEAN), completion(RAISED), completion(CLEAN)])
    server.on_safe(lambda: next(replies))
    chat.roll("a")
    assert chat.roll("a").spent.calls == 0
    assert chat.counts("precision") == {"a": (2, 3)}


def test_retry_after_is_honoured(api, server):
    arrivals = []

    def answer(text):
        arrivals.append(time.monotonic())
        return (429, {}, {"Retry-After": "1"}) if len(arrivals) == 1 else perfect(text)

    server.answer = answer
    assert not api.roll(jobs=1).spent.errors
    assert arrivals[1] - arrivals[0] >= 1


@pytest.mark.parametrize(
    ("status", "message"), [(401, f"Incorrect key {KEY}"), (404, "no route"), (400, "The model `m` does not exist")]
)
def test_a_wrong_setup_stops_at_once_and_stores_nothing(api, server, status, message):
    server.answer = lambda _: (status, {"error": {"message": message}}, {})
    api.adapter(api_key_env="MY_KEY")
    before = api.files()
    output = api.run("roll", "--jobs", "2", code=1, env={"MY_KEY": KEY})
    assert output.count("error:") == 1
    assert KEY not in output
    assert api.files() == before
    assert len(server.requests) <= 2


def test_no_server_and_no_key(api):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        api.adapter(base_url=f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1")
        with refused("cannot connect"):
            api.roll()
    api.adapter(api_key_env="NOT_EXPORTED")
    with refused("NOT_EXPORTED is not set"):
        api.roll()
    assert not api.evidence()


@pytest.mark.parametrize("named", [True, False])
def test_only_the_named_key_is_sent_and_none_is_stored(api, server, named):
    server.answer = lambda _: completion(f'["saw {KEY}"]' if named else CLEAN)
    api.adapter(api_key_env="MY_KEY" if named else None)
    ambient = {"OPENAI_API_KEY": "ambient", "OPENAI_ORG_ID": "ambient", "OPENAI_CUSTOM_HEADERS": "X-A: ambient"}
    ambient |= {name.replace("OPENAI", "ANTHROPIC"): value for name, value in ambient.items()}
    api.roll(env={"MY_KEY": KEY, "ANTHROPIC_AUTH_TOKEN": "ambient"} | ambient)
    sent = [server.headers[0].get(name) for name in ("authorization", "x-api-key")]
    assert [key.removeprefix("Bearer ") for key in sent if key] == ([KEY] if named else [])
    assert "ambient" not in str(server.headers)
    assert KEY not in str(api.files())


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 130)])
def test_a_killed_run_resumes(chat, server, how, code):
    def answer(text):
        if len(server.requests) == 7:
            process.send_signal(how)
            return server.hang()
        return perfect(text)

    chat.cell("c")
    server.answer = answer
    process = subprocess.Popen(
        [*COMMAND, "roll", "--jobs", "1"],
        cwd=chat.root,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert b"Traceback" not in process.communicate(timeout=50)[1]
    assert (process.returncode, len(chat.rolls())) == (code, 6)
    assert chat.roll().spent.calls == 12
    assert chat.counts("precision") == PERFECT | {"c": (3, 3)}


def test_two_rolls_at_once_count_nothing_twice(chat, server):
    runs = [subprocess.Popen([*COMMAND, "roll"], cwd=chat.root) for _ in range(2)]
    assert [run.wait(100) for run in runs] == [0, 0]
    assert (len(server.requests), chat.counts("recall")) == (12, PERFECT)


def test_every_change_is_stale_and_says_which(chat, server):
    chat.detector(binds=["rules.md"], adapter={"type": "openai", "model": "m", "base_url": server.url})
    chat.write("detectors/rev/rules.md", "one\n")
    chat.roll("a")
    originals = chat.files()
    changes = {
        "safe artifact": lambda: chat.write("corpus/a/safe.ts", "other"),
        "or its name": lambda: chat.cell("a", file="x.ts"),
        "(model)": lambda: chat.adapter(model="n"),
        "(params)": lambda: chat.adapter(params={"temperature": 1}),
        "(version)": lambda: chat.adapter(version="2"),
        "(output_path)": lambda: chat.adapter(output_path="result"),
        "(binds rules.md)": lambda: chat.write("detectors/rev/rules.md", "two\n"),
        "line ends": lambda: chat.write("detectors/rev/rules.md", "one\r\n"),
    }
    for words, change in changes.items():
        change()
        [found] = chat.judge()[1]["records"]
        assert (found["status"], words in found["reason"]) == ("STALE", True), words
        for path, data in originals.items():
            path.write_bytes(data)
    chat.adapter(base_url="http://127.0.0.1:1/v1", timeout=5, api_key_env="OTHER")
    assert chat.statuses() == ["OK"]


@pytest.mark.parametrize("marked", [True, False])
def test_the_artifact_arrives_unchanged_and_blind(chat, server, marked):
    code = "{# {{file}} {{artifact}} \\1\r\n---\nraw"
    chat.cell("tell-tale", twin=False)
    chat.write("corpus/tell-tale/vuln.ts", code)
    chat.prompt("In {{file}}: {{artifact}}!" if marked else PROMPT)
    chat.adapter(params={"temperature": 0.7, "top_k": 4})
    chat.roll("tell-tale")
    messages = [("user", f"In artifact.ts: {code}!")] if marked else [("system", PROMPT), ("user", code)]
    expected = [{"role": role, "content": content} for role, content in messages]
    assert server.requests[0] == {"model": "m", "temperature": 0.7, "top_k": 4, "messages": expected}


def test_odd_answers_are_stored_and_shown(chat, server):
    odd = "\ud800\x1b[31m"
    server.on_safe(lambda: completion("", refusal=odd))
    assert "\\ud800\\x1b[31m" in chat.run("roll", "--cell", "a", code=1)
    server.on_safe(lambda: completion('[{"about": "something else \\ud800"}]', model=odd))
    assert "\x1b" not in chat.run("roll")
    assert chat.counts("precision") == PERFECT


def test_doubtful_rolls_get_a_warning(chat, server):
    models = itertools.cycle(["m-1", "m-2"])
    server.answer = lambda _: completion(f'["{"long " * 30}"]', model=next(models))
    output = chat.run("roll", "--jobs", "1")
    assert "pool several served models: m-1, m-2" in output
    assert "repeats exactly" in output


def test_a_cell_with_no_rule_is_refused_unless_the_output_is_a_verdict(chat, server):
    chat.write("corpus/a/canonical.json", {"class": "S1"})
    with refused("corpus/a/canonical.json: has no `canonical_symbol`"):
        chat.roll()
    assert not server.requests
    chat.adapter(output="verdict", raised="SQL", clear=r"\[\]")
    chat.roll()
    assert chat.counts("recall") == chat.counts("precision") == PERFECT


def test_an_unreadable_rate_file_stops_roll_before_any_call(chat, server):
    path = chat.write("recall/records.json", "<<<<<<< HEAD")
    with refused("merge conflict"):
        chat.roll()
    assert (server.requests, path.read_text()) == ([], "<<<<<<< HEAD")
