"""A hold is never less than the cost, and usage is read as each provider means it."""

import json
import time
from contextlib import suppress
from itertools import product

import pytest
from genai_prices.data import providers

from posthouse.providers.gateway.prices import PriceList
from posthouse.providers.gateway.requests import ModelRequest, find_api
from posthouse.providers.gateway.usage import ReportedUsage
from posthouse.wire.errors import Refusal
from posthouse.wire.gateway import NoPrice, ServiceFormat
from tests.support.models import CLAUDE, DOLLAR, GPT, HELLO

NOW_MS = int(time.time() * 1000)


def priced(path="chat/completions", url="http://127.0.0.1", own=(), **fields):
    service_format = ServiceFormat.ANTHROPIC if path == "messages" else ServiceFormat.OPENAI
    body = {"model": CLAUDE if path == "messages" else GPT, "messages": HELLO} | fields
    request = ModelRequest(find_api(service_format, "POST", path), json.dumps(body).encode())
    prices = PriceList("it", service_format, url, list(own))
    return request, prices, prices.bound(request, NOW_MS)


def cost_uc(*events, **fields):
    """Of a stream of these events."""
    request, prices, _ = priced(**fields)
    meter = request.new_meter()
    meter.read_lines("".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events).encode())
    return prices.cost(request, meter.usage, NOW_MS, False).cost_uc


def usage(prompt, completion, **more):
    return {"usage": {"prompt_tokens": prompt, "completion_tokens": completion, **more}}


def test_reasoning_is_part_of_the_output_and_counts_where_only_the_total_has_it():
    details = {"completion_tokens_details": {"reasoning_tokens": 30}}
    assert cost_uc(usage(10, 100, total_tokens=110, **details)) == 150 + 6000
    assert cost_uc(usage(10, 70, total_tokens=110, **details)) == 150 + 6000


def test_the_tier_and_the_model_that_answered_set_the_price_unless_the_operator_has():
    assert cost_uc(usage(100, 100) | {"service_tier": "priority"}) == 2500 + 10_000
    assert cost_uc(usage(100, 100) | {"service_tier": "default"}, service_tier="priority") == 1500 + 6000
    assert cost_uc(usage(100, 100) | {"model": "gpt-4o-2024-08-06"}) == 25_000 + 100_000
    assert cost_uc(usage(100, 100) | {"model": "gpt-4o"}, own=["gpt-*=1,2"]) == 10_000 + 20_000
    assert cost_uc(usage(100, 0, prompt_tokens_details={"cached_tokens": 60}), own=["*=1,2,0.5"]) == 4000 + 3000


def test_parts_that_exceed_their_total_and_words_that_look_like_usage_change_nothing():
    assert cost_uc(usage(100, 0, prompt_tokens_details={"cached_tokens": 900})) == 1500
    words = {"choices": [{"delta": {"content": json.dumps(usage(1, 1))}}]}
    assert cost_uc(usage(100, 0), words, {"usage": {"prompt_tokens": -5}}) == 1500


def test_anthropics_counts_may_come_in_the_last_event_and_compaction_is_extra():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 0, "output_tokens": 0}}}
    written = {"cache_creation_input_tokens": 100, "cache_creation": {"ephemeral_1h_input_tokens": 100}}
    passes = [{"type": kind, "input_tokens": 1000, "output_tokens": 10} for kind in ("compaction", "message")]
    end = {
        "type": "message_delta",
        "usage": {"input_tokens": 1000, "output_tokens": 10, "iterations": passes, **written},
    }
    assert cost_uc(start, end, path="messages") == 2 * (300_000 + 15_000) + 60_000


def image(url):
    return [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]


def test_the_hold_covers_the_dearest_that_a_request_can_get():
    def fixed_uc(**fields):
        return priced(**fields)[2].fixed_uc

    window_uc = 128_000 * 15
    assert fixed_uc(messages=image("https://example.com/a.png")) == window_uc
    assert fixed_uc(path="responses", previous_response_id="r1") == window_uc
    assert fixed_uc(messages=image("data:image/png;base64,AAAA")) < window_uc / 20
    looked_up = [{"role": "assistant", "content": [{"type": "tool_use", "input": {"url": "https://example.com"}}]}]
    assert fixed_uc(path="messages", messages=looked_up) < DOLLAR / 100
    plain = fixed_uc(path="messages", system="x" * 10_000)
    assert 1.99 < fixed_uc(path="messages", system="x" * 10_000, cache_control={"ttl": "1h"}) / plain < 2.02
    assert fixed_uc(path="messages", tools=[{"type": "web_search_20250305", "max_uses": 3}]) > 3 * (
        DOLLAR // 100 + 6_000_000
    )
    assert priced(max_tokens=10, n=3, service_tier="priority")[2].output_uc == 300
    assert priced(max_tokens=10, max_completion_tokens=900)[2].output_cap == 900
    assert priced(max_tokens=10, n_predict=-1)[2].output_cap == 128_000


def test_a_lowered_cap_stays_above_the_thinking_budget_and_within_what_models_take():
    bound = priced(path="messages", max_tokens=20_000, thinking={"budget_tokens": 8000})[2]
    assert [bound.cap_within(bound.amount_uc(cap)) for cap in (9023, 9024, 30_000)] == [None, 9024, 20_000]
    request, _, bound = priced()
    assert bound.cap_within(bound.amount_uc(100_000)) == 16_384
    assert json.loads(request.body(2000, is_openai=True))["max_completion_tokens"] == 2000


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"background": True}, "background"),
        ({"models": ["o1-pro"]}, "fallback"),
        ({"tools": [{"type": "image_generation"}]}, "image_generation"),
        ({"model": "=cmd()"}, "`model`"),
        ({"max_tokens": "9"}, "max_tokens"),
        ({"n": 0}, "n"),
        ({"url": "https://api.deepseek.com"}, "no price"),
        ({"own": ["house=1"]}, "my-model=0.5,1.5"),
    ],
)
def test_what_cannot_be_priced_is_refused(fields, words):
    with pytest.raises(Refusal, match=words):
        priced(**fields)


def test_no_listed_model_of_either_maker_costs_more_than_its_hold():
    """With every token of the bound used, at each kind of rate that the request could get."""
    tried = 0
    for provider in (each for each in providers if each.id in ("openai", "anthropic")):
        path = "messages" if provider.id == "anthropic" else "chat/completions"
        for model, tier in product(provider.models, (None, "priority")):
            with suppress(NoPrice):
                extras = {"cache_control": {"ttl": "1h"}, "modalities": ["audio"], "service_tier": tier}
                request, prices, bound = priced(path, model=model.id, max_tokens=500, system="x" * 3000, **extras)
                most = request.most_input_tokens
                for parts in (
                    {},
                    {"cache_write_tokens": most, "cache_write_1h_tokens": most, "output_reasoning_tokens": 500},
                    {"input_audio_tokens": most, "output_audio_tokens": 500},
                ):
                    used = ReportedUsage({"input_tokens": most, "output_tokens": 500, **parts})
                    assert prices.cost(request, used, NOW_MS, False).cost_uc <= bound.amount_uc(500), model.id
                tried += 1
    assert tried > 200


def test_audio_and_the_providers_searches_have_their_own_rates():
    searches = [{"type": "web_search_call"}, {"type": "file_search_call"}, {"type": "message"}]
    done = {"response": {"output": searches, "usage": {"input_tokens": 100, "output_tokens": 0}}}
    assert cost_uc(done, path="responses") == 1500 + DOLLAR // 100 + DOLLAR // 400
    spoken = usage(100, 0, prompt_tokens_details={"audio_tokens": 100})
    assert cost_uc(spoken, model="gpt-audio") > 10 * cost_uc(usage(100, 0), model="gpt-audio")
