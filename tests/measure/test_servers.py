"""What real servers, and the way to them, do."""

import ssl
import time

import pytest
import trustme
from mock_server import AT_ONCE, MockServer, perfect
from use_cases import refused

PERFECT = {"a": (3, 3), "b": (3, 3)}


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"message": "Unsupported parameter: 'max_tokens'", "param": "max_tokens"}),
        (400, {"message": "Your credit balance is too low"}),
        (403, {"message": "Your key has been flagged and disabled"}),
        (400, {"message": "maximum context length is 8192 tokens (20 in the messages, 99980 in the completion)"}),
        (429, {"code": "insufficient_quota"}),
        (200, {"message": "Insufficient credits"}),
    ],
)
def test_what_every_call_would_get_stops_the_run(api, server, status, error):
    server.answer = lambda _: (status, {"error": error}, {})
    with refused():
        api.roll(jobs=1)
    assert (len(server.requests), api.evidence()) == (1, [])


def test_an_unknown_refusal_of_every_input_stops_the_run_too(api, server):
    for n in range(20):
        api.cell(f"c{n}")
    server.answer = lambda _: (400, {"error": "nope"}, {})
    with refused("`params`"):
        api.roll(jobs=1)
    assert len(server.requests) == 10


def test_a_moderated_input_is_an_error_roll_even_if_it_comes_first(api, server):
    flagged = 403, {"error": {"message": "requires moderation", "metadata": {"flagged_input": "x"}}}, {}
    server.answer = lambda text: flagged if len(server.requests) == 1 else perfect(text)
    api.roll(jobs=1)
    assert (api.counts("precision"), sum("error" in roll for roll in api.rolls())) == (PERFECT, 1)


@pytest.mark.parametrize("status", [429, 503])
def test_a_long_retry_after_stops_and_says_when_to_resume(api, server, status):
    server.answer = lambda text: (status, {}, {"Retry-After": "300"}) if len(server.requests) == 4 else perfect(text)
    with refused("wait of 300 s"):
        api.roll(jobs=1)
    assert (len(server.requests), api.counts("precision")) == (4, {"a": (3, 3)})
    assert api.roll().spent.calls == 9


def test_a_429_holds_every_call_and_uses_up_no_try(api, server):
    arrivals = []

    def answer(text):
        arrivals.append(time.monotonic())
        if len(arrivals) <= 2:
            return 429, {}, {"Retry-After": "1"}
        return (429, {}, AT_ONCE) if len(arrivals) <= 9 else perfect(text)

    server.answer = answer
    assert "waiting 1 s" in api.run("roll", "--jobs", 2)
    assert arrivals[2] - arrivals[0] >= 1
    assert (len(api.rolls()), api.counts("precision")) == (12, PERFECT)


def test_a_429_that_never_ends_stops_the_run(api, server, monkeypatch):
    monkeypatch.setattr("rategate.measure.adapters.pace.MOST_HOLDS", 3)
    server.answer = lambda _: (429, {}, AT_ONCE)
    with refused("still answers HTTP 429"):
        api.roll()
    assert not api.evidence()


def test_an_unknown_certificate_authority(api, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    secure = MockServer()
    # Each handshake gets its own thread: a cancelled call may leave one unfinished for ever.
    secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
    with secure:
        api.adapter(base_url=secure.url.replace("http:", "https:"))
        with refused("set SSL_CERT_FILE"):
            api.roll()
        api.roll(env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})
    assert api.counts("precision") == PERFECT


@pytest.mark.parametrize(("scheme", "words"), [("socks5", "pip install socksio"), ("socks4", "socks5://")])
def test_a_socks_proxy(api, server, scheme, words):
    with refused(words) as caught:
        api.roll(env={"ALL_PROXY": f"{scheme}://me:hunter2@127.0.0.1:{server.server_port}"})
    assert "hunter2" not in str(caught.value)
