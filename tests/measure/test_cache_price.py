"""A token that is written to a cache costs more than plain input, whoever reports it."""

import json

import pytest
from msgspec import convert

import rategate
from rategate.measure.adapters.call import Reply
from rategate.measure.adapters.server import Usage

PRICE = {"input": 4, "output": 20, "cached": 1}
ANTHROPIC = {"input_tokens": 100, "cache_read_input_tokens": 300, "cache_creation_input_tokens": 600}
CODEX = {"input_tokens": 1000, "cached_input_tokens": 300, "cache_write_input_tokens": 600}
OPENAI = {"prompt_tokens_details": {"cached_tokens": 300, "cache_write_tokens": 600}}


@pytest.mark.parametrize("usage", [ANTHROPIC, CODEX])
@pytest.mark.parametrize(("own_price", "a_write"), [({}, 5), ({"cache_write": 8}, 8), ({"cache_write": 0}, 0)])
def test_a_stored_call_is_priced_with_its_writes(project, usage, own_price, a_write):
    envelope = json.dumps({"result": "[]", "usage": usage | {"output_tokens": 10}})
    project.script(f"print({envelope!r})", output_path="result", price=PRICE | own_price)
    project.roll("a")
    call = rategate.load(project.root).calls.iloc[0]
    assert call.tokens_to_cache == 600
    assert call.cost == pytest.approx((100 * 4 + 300 * 1 + 600 * a_write + 10 * 20) / 10**6)


@pytest.mark.parametrize("usage", [ANTHROPIC, OPENAI])
def test_a_server_reports_its_writes(usage):
    reply = convert(usage, Usage).with_cache(Reply())
    assert (reply.tokens_cached, reply.tokens_to_cache) == (300, 600)
