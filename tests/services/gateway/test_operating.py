"""The operator's commands, and a node that is killed during a call."""

import json
import sqlite3
from contextlib import closing, suppress
from functools import partial

import httpx
import trio

from posthouse.storage.folder import DATABASE_NAME
from tests.support.credits import ok
from tests.support.models import HELLO, PROVIDER_KEY, Provider
from tests.support.node import bearer, eventually, http_client


async def test_a_call_that_a_crash_cuts_short_is_charged_its_hold_and_can_be_refunded(processes, nursery):
    provider = Provider(nursery)
    node = await trio.to_thread.run_sync(processes.node, "--allow-private", "127.0.0.1/32")

    async def operate(*arguments, **options):
        return (await trio.to_thread.run_sync(partial(node.operate, *arguments, **options))).stdout

    adding = ("--format", "openai", "--url", f"{provider.url}/v1", "--key-stdin", "--price", "house=1,10")
    await operate("service", "add", "Local", *adding, stdin=f"{PROVIDER_KEY}\n")
    await operate("credits", "grant", "alice", "1")
    assert (await operate("service", "list")).split()[-4:] == ["openai", f"{provider.url}/v1", "set", "house=1,10"]

    async def call():
        with suppress(httpx.TransportError):
            body = {"model": "house", "messages": HELLO, "max_tokens": 100}
            async with http_client() as http:
                return await http.post(f"{node.url}/s/local/v1/chat/completions", json=body, headers=bearer(node.key))

    ok(await call())
    provider.script.gate = trio.Event()
    nursery.start_soon(call)
    await eventually(lambda: provider.open)
    await trio.to_thread.run_sync(node.crash_and_restart)
    (lost,) = json.loads(await operate("service", "calls", "--estimated", "--json"))["calls"]
    assert 110_000 < int(lost["chargedUc"]) < 125_000
    assert "Refunded $0.001" in await operate("service", "refund", lost["id"])
    await operate("verify")
    await operate("service", "remove", "local")
    assert (await call()).status_code == 404 and PROVIDER_KEY not in node.process.output


async def test_verify_finds_a_call_that_the_ledger_does_not_back(studio):
    ok(await studio.chat())
    (call,) = await studio.calls()
    with closing(sqlite3.connect(studio.node.folder / DATABASE_NAME, isolation_level=None)) as db:
        db.execute("UPDATE gateway_calls SET cost_uc = cost_uc + 1")
        assert await studio.problems() == [f"call {call['id']} disagrees with its hold"]
        db.execute("UPDATE gateway_calls SET cost_uc = cost_uc - 1")


async def test_a_service_that_could_not_work_is_not_added(studio):
    for fields, words in (
        ({"name": "a/b"}, "name"),
        ({"url": "ftp://example.com"}, "http://"),
        ({"url": "https://example.com/v1?key=1"}, "query"),
        ({"key": "one\ntwo"}, "one line"),
        ({"format": "http"}, "GET /search=0.005"),
        ({"prices": ["m=1,-2"]}, "m=1,-2"),
    ):
        response = await studio.add(**{"name": "new"} | fields)
        assert response.status_code == 400 and words in response.json()["error"]
