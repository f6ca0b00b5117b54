import random

import httpx
import pytest
import trio

from posthouse.providers.agents.echo import Echo
from posthouse.storage.backup import back_up
from posthouse.storage.restore import restore
from posthouse.storage.store import open_store
from tests.support.a2a import RpcError, output_of
from tests.support.credits import Market, ok
from tests.support.faults import failing_commits, failing_reads
from tests.support.node import bearer, eventually
from tests.support.paid import escrow_problems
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


async def test_commits_that_fail_at_random_lose_and_repeat_nothing(loaded_node):
    node, chance = loaded_node, random.Random(10)
    async with node.load.running():
        with failing_commits(node, lambda: chance.random() < 0.06):
            await eventually(lambda: node.system.statistics().failed_commits >= 15, 60)
        await node.load.progress()


async def test_reads_that_fail_at_random_lose_and_repeat_nothing(loaded_node, caplog):
    node, chance, seen = loaded_node, random.Random(11), []
    dashboard = Dashboard(node, node.owner)

    async def keep_watching():
        """As a dashboard does: it lists runs, and takes the stream up where it broke off."""
        while True:
            try:
                await dashboard.titles()
                async with dashboard.events(since=seen[-1] if seen else 0) as events:
                    await events.until(lambda _: len(events.entries) >= 10)
                    seen.extend(entry["seq"] for entry in events.entries)
            except httpx.HTTPStatusError as error:
                if error.response.status_code != 503:
                    raise

    async with node.load.running(), trio.open_nursery() as watching:
        watching.start_soon(keep_watching)
        await node.load.progress()
        with failing_reads(node, lambda sql: chance.random() < 0.04) as failures:
            await eventually(lambda: failures["loop"] >= 40 and failures["thread"] >= 6, 60)
        await node.load.progress()
        watching.cancel_scope.cancel()
    assert seen and seen == list(range(1, len(seen) + 1))
    assert not [record.getMessage() for record in caplog.records if record.exc_info]


async def test_a_backup_taken_under_load_restores_to_books_that_balance(loaded_node, tmp_path):
    node, archive = loaded_node, tmp_path / "backup"
    unfinished = "SELECT count(*) FROM tasks WHERE phase != 'ended'"
    async with node.load.running():
        await node.load.progress()
        await eventually(lambda: node.db.value(unfinished) >= 5)
        await trio.to_thread.run_sync(back_up, node.folder, archive)
        await node.load.progress()
    await node.stop()
    restore(archive, node.folder)
    with open_store(node.folder) as store:
        assert store.reader.value(unfinished)

    await node.start()
    await eventually(lambda: not node.db.value(unfinished), 60)
    await node.system.settle()
    assert escrow_problems(node.folder) == []
    assert [check for check in ok(await node.operator().get("/verification")) if check["problems"]] == []
