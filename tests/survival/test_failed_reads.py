"""A read that fails is the store's fault, and what it interrupted goes on afterwards."""

import time
from contextlib import closing

import apsw
import pytest
import trio

from posthouse.actors.delivery.pausing import SWITCH, PauseDeliveries
from posthouse.providers.agents.echo import Echo
from posthouse.storage import letters
from posthouse.storage.connection import Write
from tests.support.a2a import message, output_of
from tests.support.credits import ok
from tests.support.faults import failing_commits, failing_reads
from tests.support.node import bearer, eventually
from tests.support.paid import Shop, budget, receipt_of
from tests.support.puppet import Puppet
from tests.support.receiver import start_receiver

pytestmark = pytest.mark.faults


async def test_a_task_that_settles_while_reads_fail_pays_its_merchant(node):
    shop = await Shop.open(node)
    puppet, task = await shop.connect(), await shop.buyer.start("work", **budget(100))
    turn, began = await puppet.next(), []

    def once_the_task_has_ended(sql):
        if not began and observer.execute(settling).get:
            began.append(time.monotonic())
        return began and time.monotonic() < began[0] + 0.05

    settling = "SELECT 1 FROM letters WHERE name = 'SettleForTask'"
    with (
        closing(apsw.Connection(node.db.connection.filename)) as observer,
        failing_reads(node, once_the_task_has_ended) as failures,
    ):
        await turn.finish()
        await eventually(lambda: failures and not observer.execute(settling).get)
    assert receipt_of(await shop.buyer.get(task)) == (100, 100)
    assert await shop.books() == [4900, 0, 100] and await shop.problems() == {}


async def test_a_failed_commit_and_then_failed_reads_do_not_end_the_node(node, owner):
    async def add_agent():
        return await node.http.post("/api/addresses", json={"handle": "late"}, headers=bearer(owner.token))

    with failing_commits(node), failing_reads(node, lambda sql: node.system.statistics().failed_commits) as failures:
        assert [(await add_agent()).status_code for _ in range(2)] == [503, 503]
        await eventually(lambda: failures["loop"] > 5)
        assert (await node.http.get("/api/addresses", headers=bearer(owner.token))).status_code == 503
    assert (await add_agent()).status_code == 201


async def test_verify_reports_a_receipt_whose_settlement_is_set_aside_until_it_is_retried(node, monkeypatch):
    shop = await Shop.open(node)
    await shop.connect(Echo())
    monkeypatch.setattr("posthouse.actors.ledger.accounts.orders.settle_hold", lambda *_: 1 / 0)
    task = await shop.buyer.send("work", **budget(100))
    (letter,) = await eventually(lambda: set_aside(node))
    monkeypatch.undo()
    assert receipt_of(task) == (100, 100) and await shop.books() == [4900, 100, 0]
    assert (await shop.problems())["paid tasks"] == [
        f"the receipt of task {task['id']} says 100 of 100 Uc was paid, but its hold is held, with 0 Uc captured"
    ]

    await shop.buyer.send("another task is another sender", **budget(100))
    assert await shop.books() == [4800, 100, 100]
    ok(await shop.operator.post("/set-aside/retry", json={"letter_id": letter.id}))
    assert await shop.books() == [4800, 0, 200] and await shop.problems() == {}


async def test_a_message_waits_behind_one_that_is_set_aside_and_follows_it_after_the_retry(node, owner, monkeypatch):
    boss, echo = await node.add_agent(owner, "boss"), await node.add_agent(owner, "echo")
    await node.connect(boss, puppet := Puppet())
    await node.connect(echo, Echo())
    parent, _ = await node.caller(owner, boss).start(), await puppet.next()
    monkeypatch.setattr("posthouse.actors.tasks.delegation.may_learn_of", lambda *_: 1 / 0)
    await node.caller(boss, echo, Lagrange_Task=parent["id"]).send()
    (letter,) = await eventually(lambda: set_aside(node))
    monkeypatch.undo()

    async def mail_and_open_children():
        await node.system.settle()
        mail = node.db.rows("SELECT name FROM letters WHERE key = ? AND timer IS NULL ORDER BY id", parent["id"])
        return [name for (name,) in mail], node.db.value("SELECT open_children FROM tasks WHERE id = ?", parent["id"])

    assert await mail_and_open_children() == (["ChildOpened", "ChildEnded"], 0)
    await node.restart()
    assert await mail_and_open_children() == (["ChildOpened", "ChildEnded"], 0)
    ok(await node.operator().post("/set-aside/retry", json={"letter_id": letter.id}))
    assert await mail_and_open_children() == ([], 0)


async def test_resumed_deliveries_go_out_though_reads_fail_and_that_costs_them_no_attempt(start_node, nursery):
    receiver = await start_receiver(nursery)
    node = await start_node(receiver.settings)
    alice = await node.add_person("alice")
    echo = await node.add_agent(alice, "echo")
    await node.connect(echo, Echo())
    ok(await node.operator().put("/deliveries", json={"paused": True}))
    push = {"taskPushNotificationConfig": {"url": receiver.url}}
    await node.caller(alice, echo).call("SendMessage", message=message("hello"), configuration=push)
    await node.system.settle()

    tried = set()
    with failing_reads(node, lambda sql: sql not in tried and not tried.add(sql)):  # Each query fails its first time.
        await node.system.ask(SWITCH, PauseDeliveries(False))
        await receiver.wait(1)
    await eventually(lambda: not node.db.value("SELECT count(*) FROM deliveries WHERE state = 'pending'"))
    assert node.db.value("SELECT max(attempts) FROM deliveries") == 1


def set_aside(node):
    return letters.set_aside(node.db)


async def test_a_tunnel_whose_token_could_not_be_checked_comes_back(node, owner):
    echo = await node.add_agent(owner, "echo")
    await node.connect(echo, Echo())
    with failing_reads(node) as failures:
        await node.store.writer.commit([[Write("UPDATE addresses SET handle = handle WHERE id = ?", (echo.id,))]])
        await eventually(lambda: failures)
    with trio.fail_after(20):
        assert output_of(await node.caller(owner, echo).send("still there")) == "still there"
