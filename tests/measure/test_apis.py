"""What each maker's API says of cost, of stopping and of the model that answered."""

import json
from itertools import count

import pytest
from mock_server import completion, perfect
from use_cases import words_of

from rategate.report.notes import is_same
from rategate.report.sections import caveats


def with_usage(**usage):
    status, body, headers = completion("[]")
    return status, body | {"usage": {"prompt_tokens": 10, "completion_tokens": 2} | usage}, headers


@pytest.mark.parametrize(
    ("usage", "billed"),
    [
        ({"total_tokens": 912}, 902),
        ({"completion_tokens_details": {"reasoning_tokens": 900}}, 902),
        ({"completion_tokens": 902, "total_tokens": 912, "completion_tokens_details": {"reasoning_tokens": 900}}, 902),
        ({"total_tokens": 12}, 2),
    ],
)
def test_reasoning_is_billed_once(chat, server, usage, billed):
    server.answer = lambda _: with_usage(**usage)
    assert chat.roll("a").spent.tokens_out == 6 * billed


def test_a_call_that_times_out_is_sent_once_a_try_and_its_cost_is_unknown(api, server):
    api.adapter(timeout=0.5)
    server.answer = lambda _: server.hang()
    assert "12 calls of unknown cost" in api.run("roll", "--cell", "a", code=1)
    assert len(server.requests) == 12


@pytest.mark.parametrize("status", [503, 529])
def test_an_overloaded_server_slows_the_run_and_uses_no_try(api, server, status):
    calls = count()
    server.answer = lambda text: (status, {"error": "overloaded"}, {}) if next(calls) < 9 else perfect(text)
    assert api.roll().spent.errors == {}


@pytest.mark.parametrize(
    ("asked", "served", "same"),
    [
        ("gpt-4o", "gpt-4o-2024-08-06", True),
        ("openai/gpt-4.1", "gpt-4.1-2025-04-14", True),
        ("claude-x-4", "us.anthropic.claude-x-4-20250514-v1:0", True),
        ("claude-x-latest", "claude-x-20250514", True),
        ("llama3.1", "llama3.1:latest", True),
        ("gpt-4o", "gpt-4o-mini", False),
        ("gpt-4.1", "gpt-5.1", False),
        ("claude-x-4", "claude-x-4-5", False),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
    ],
)
def test_which_names_are_one_model(asked, served, same):
    assert is_same(asked, served) is same


def test_a_fallback_model_is_named(chat, server):
    server.answer = lambda _: completion("[]", model="cheap")
    warning = "rev asks for the model m, but was served cheap"
    assert warning in chat.run("roll")
    assert warning in caveats(chat.check()).markup


def stream(*events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, body.encode(), {"Content-Type": "text/event-stream"}


OPENED = {"model": "m", "content": [], "usage": {"input_tokens": 7, "output_tokens": 1}}
START = {"type": "message_start", "message": OPENED}
TEXT = [
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}} for text in "[]"),
    {"type": "content_block_stop", "index": 0},
]


@pytest.mark.parametrize(
    ("delta", "stops", "error"),
    [
        ({"stop_reason": "end_turn"}, True, ""),
        ({"stop_reason": "end_turn"}, False, "the stream ended early"),
        ({"stop_reason": "refusal", "stop_details": {"category": "cyber"}}, True, '{"category": "cyber"}'),
    ],
)
def test_a_long_answer_of_anthropic_is_streamed(chat, server, delta, stops, error):
    chat.adapter(type="anthropic", params={"max_tokens": 32000})
    end = [{"type": "message_delta", "delta": delta, "usage": {"output_tokens": 5}}, {"type": "message_stop"}]
    server.answer = lambda _: stream(START, *TEXT, *end[: 1 + stops])
    spent = chat.roll("a", passes=not error).spent
    assert server.requests[0]["stream"]
    assert error in words_of(spent.errors)
    assert spent.tokens_out == 5 * spent.calls * stops


@pytest.mark.parametrize(
    ("events", "error"),
    [
        ([START, {"type": "error", "error": {"type": "api_error", "message": "Internal"}}], "api_error"),
        ([START, *TEXT[1:], {"type": "message_stop"}], "do not add up"),
        ([{"type": "message_stop"}], "do not add up"),
    ],
)
def test_a_broken_stream_is_the_fault_of_the_transport(chat, server, events, error):
    chat.adapter(type="anthropic", params={"max_tokens": 32000})
    server.answer = lambda _: stream(*events)
    assert error in words_of(chat.roll("a", passes=False).spent.errors)
    assert {roll["cause"] for roll in chat.rolls()} == {"transport"}


MESSAGE = {"type": "message", "status": "completed", "content": [{"type": "output_text", "text": "[]"}]}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({}, ""),
        ({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "max_output_tokens"),
        ({"status": "failed", "error": {"code": "server_error"}}, "server_error"),
        ({"status": "queued"}, "status is queued"),
        ({"output": [MESSAGE | {"content": [{"type": "refusal", "refusal": "No."}]}]}, "refused: No."),
        ({"output": [MESSAGE, {"type": "function_call"}]}, "asks for a tool"),
    ],
)
def test_the_responses_api(chat, server, change, error):
    chat.adapter(api="responses")
    body = {"object": "response", "status": "completed", "output": [{"type": "reasoning"}, MESSAGE], "error": None}
    server.answer = lambda _: (200, body | {"usage": {"input_tokens": 9, "output_tokens": 4}} | change, {})
    spent = chat.roll("a", passes=not error).spent
    assert error in words_of(spent.errors)
    assert spent.tokens_out == 4 * spent.calls
    assert (server.paths[0], server.requests[0]["instructions"]) == ("/v1/responses", "Find the flaws.\n")


def test_source_in_another_encoding_reaches_the_model_as_text(chat, server):
    sides = {
        "vuln": "// 利用者の名前を確認しない\nrunQuery(raw);\n",
        "safe": "// 利用者の名前を確認する\nrunQuery(escaped);\n",
    }
    for side, text in sides.items():
        chat.write(f"corpus/a/{side}.ts", text.encode("shift_jis"))
    chat.roll("a")
    assert {request["messages"][-1]["content"] for request in server.requests} == set(sides.values())
