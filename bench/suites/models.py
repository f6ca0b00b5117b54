"""Model calls under one run's budget, with every hold on disk, beside LiteLLM with no database.

LiteLLM takes part if `LITELLM` names its command: install `litellm[proxy]` in an environment of its own.
"""

import os
import re
import statistics
import sys
import time
from contextlib import ExitStack
from functools import partial
from math import inf
from pathlib import Path

import msgspec
import trio

from bench.load import Client, Target, Work, WrongReply, connect, median_ms, rate
from bench.peers.model import PACE_S
from bench.processes import LOAD_CORE, SERVER_CORE, free_port, running
from bench.report import Run
from bench.servers import Node
from posthouse.wire.a2a.metadata import TASK_HEADER

CONNECTIONS, LONG_STREAM_TOKENS, STREAMS = 32, 2000, 300
PLENTY_UC, KEY = str(10**15), "sk-only-for-this-benchmark"
_TOKEN = re.compile(rb"<([0-9.]+)>")


def _body(tokens: int, model: str = "instant", **fields: object) -> bytes:
    messages = [{"role": "user", "content": "Say something."}]
    return msgspec.json.encode({"model": model, "messages": messages, "max_tokens": tokens, **fields})


def plain_call(headers: str) -> Work:
    async def work(client: Client) -> int:
        reply = msgspec.json.decode(await client.request(_body(20), headers=headers))
        if reply["choices"][0]["message"]["content"] != "word " * 20:
            raise WrongReply(reply)
        return 1

    return work


def long_stream(headers: str) -> Work:
    async def work(client: Client) -> int:
        reply = await client.request(_body(LONG_STREAM_TOKENS, stream=True), headers=headers)
        if len(_TOKEN.findall(reply)) != LONG_STREAM_TOKENS or b"[DONE]" not in reply:
            raise WrongReply(reply[-500:])
        return 1

    return work


async def p99_delay_ms(target: Target, headers: str, seconds: float) -> float:
    """The streams start over the first third of the time. A server that falls far behind is not waited for."""
    delays_s: list[float] = []
    tokens = round(seconds / PACE_S)

    async def one(starts_in_s: float) -> None:
        await trio.sleep(starts_in_s)
        async with connect(target) as client:
            async for chunk in client.stream(_body(tokens, "paced", stream=True), headers=headers):
                delays_s.extend(time.monotonic() - float(sent) for sent in _TOKEN.findall(chunk))

    with trio.move_on_after(seconds * 3 + 30):
        async with trio.open_nursery() as nursery:
            for number in range(STREAMS):
                nursery.start_soon(one, number / STREAMS * seconds / 3)
        if len(delays_s) != STREAMS * tokens:
            raise WrongReply(f"{len(delays_s)} of {STREAMS * tokens} tokens came")
    return statistics.quantiles(delays_s, n=100)[-1] * 1000 if len(delays_s) > 1 else inf


def _litellm(stack: ExitStack, command: str, folder: Path, model_url: str) -> Target:
    prices = {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6}
    models = [
        {
            "model_name": name,
            "litellm_params": {"model": f"openai/{name}", "api_base": model_url, "api_key": KEY, **prices},
        }
        for name in ("instant", "paced")
    ]
    config, port = folder / "litellm.yaml", free_port()
    settings = {"general_settings": {"master_key": KEY}, "litellm_settings": {"telemetry": False}}
    config.write_bytes(msgspec.yaml.encode({"model_list": models, **settings}))
    bundled = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    offline = ["env", "LITELLM_TELEMETRY_DISABLED=true", "LITELLM_LOG=ERROR", "NO_PROXY=127.0.0.1"]
    offline += [f"LITELLM_LOCAL_{name}=True" for name in bundled]
    serve = (command, "--config", config, "--host", "127.0.0.1", "--port", port)
    stack.enter_context(running(*offline, *serve, core=SERVER_CORE, port=port))
    return Target(port, "/v1/chat/completions", KEY)


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        port = free_port()
        stack.enter_context(running(sys.executable, "-m", "bench.peers.model", port, core=LOAD_CORE, port=port))
        direct, model_url = Target(port, "/v1/chat/completions"), f"http://127.0.0.1:{port}/v1"
        node = Node(stack, run.folder(), "--allow-private", "127.0.0.1/32", "--service-rate", 10**9)
        adding = ("--format", "openai", "--url", model_url, "--key-stdin", "--price", "*=1,2")
        node.operate("service", "add", "model", *adding, stdin=KEY)
        servers = {"Posthouse": Target(node.port, "/s/model/chat/completions", node.add_address("writer"))}
        node.operate("credits", "grant", "writer", "1000000000")
        async with connect(Target(node.port, "/api/send", node.key)) as owner:
            opening = msgspec.json.encode({"to": "writer", "text": "Write", "budgetUc": PLENTY_UC})
            headers = f"{TASK_HEADER}: {msgspec.json.decode(await owner.request(opening))['result']['task']['id']}\r\n"
        if command := os.environ.get("LITELLM"):
            servers["LiteLLM"] = _litellm(stack, command, run.folder(), model_url)

        async def added_ms(target: Target, work: Work) -> float:
            return await median_ms(target, work, run.seconds / 2) - await median_ms(direct, work, run.seconds / 8)

        plain, long = plain_call(headers), long_stream(headers)
        for target in servers.values():
            await median_ms(target, plain, run.seconds / 8)  # Warms up.
        for title, unit, figure in (
            (
                f"Model calls, {CONNECTIONS} connections",
                "a second",
                lambda to: rate(to, plain, CONNECTIONS, run.seconds),
            ),
            ("Delay added to one model call", "median ms", lambda to: added_ms(to, plain)),
            (f"One stream of {LONG_STREAM_TOKENS:,} tokens", "median ms", lambda to: median_ms(to, long, run.seconds)),
            (
                f"{STREAMS} streams of 50 tokens a second",
                "p99 ms late",
                lambda to: p99_delay_ms(to, headers, run.seconds),
            ),
        ):
            contestants = {name: partial(figure, target) for name, target in servers.items()}
            await run.compare(title, unit, contestants, higher_is_better=unit == "a second")
        node.operate("verify")
