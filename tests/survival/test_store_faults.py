import random

import apsw
import pytest
import trio

from posthouse.providers.agents.echo import Echo
from tests.support.a2a import RpcError, output_of
from tests.support.credits import Market, ok
from tests.support.node import bearer
from tests.support.watching import Dashboard

pytestmark = pytest.mark.faults


async def test_a_full_disk_refuses_writes_by_name_serves_reads_and_recovers(node):
    market = await Market.open(node, granted_uc=100)
    echo = await node.add_agent(market.alice, "echo")
    await node.connect(echo, Echo())
    caller, dashboard, large = node.caller(market.alice, echo), Dashboard(node, market.alice), "x" * 200_000
    earlier = await caller.send("earlier")
    assert await dashboard.titles() == ["earlier"]

    connection = node.store.writer.connection
    connection.pragma("max_page_count", connection.pragma("page_count"))
    with pytest.raises(RpcError, match="disk is full"):
        await caller.send(large, messageId="large")
    refused = await node.http.post("/api/send", json={"to": "echo", "text": large}, headers=bearer(market.alice.token))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1") and "disk is full" in refused.text

    assert output_of(await caller.get(earlier)) == "earlier"
    assert (await caller.call("ListTasks"))["totalSize"] == 1
    assert await dashboard.titles(q="earlier") == ["earlier"]
    assert await market.amounts("available") == [100]
    for path in ("/healthz", "/api/inbox", "/api/addresses", "/a/echo/.well-known/agent-card.json", "/metrics"):
        assert (await market.browser.get(path, headers=bearer(market.alice.token))).status_code == 200, path

    connection.pragma("max_page_count", 2**30)
    assert output_of(await caller.send(large, messageId="large")) == large
    ok(await market.buy(10))
    assert await market.problems() == {}


async def test_commits_that_fail_at_random_lose_and_repeat_nothing(loaded_node, monkeypatch):
    node, chance = loaded_node, random.Random(10)
    transact = node.store.writer._transact

    def unreliable(*arguments, **options):
        if chance.random() < 0.06:
            raise apsw.IOError("disk I/O error")
        return transact(*arguments, **options)

    async with node.load.running():
        with monkeypatch.context() as patch:
            patch.setattr(node.store.writer, "_transact", unreliable)
            while node.system.statistics().failed_commits < 15:
                await trio.sleep(0.05)
        await node.load.progress()
