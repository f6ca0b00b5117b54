"""Priorities and deadlines."""

import pytest

from posthouse.wire.a2a.metadata import SCHEDULING
from tests.support.a2a import RpcError, reason_of
from tests.support.credits import ok
from tests.support.node import bearer
from tests.support.paid import Shop, budget, receipt_of
from tests.support.puppet import Puppet


def scheduled(**terms):
    return {"metadata": {SCHEDULING: terms}}


async def test_high_priority_goes_first_and_low_priority_does_not_starve(node, owner):
    agent = await node.add_agent(owner, "worker")
    caller = node.caller(owner, agent)
    await caller.start("old and low", **scheduled(priority="low"))
    node.clock.skip(1201)
    await caller.start("low", **scheduled(priority="low"))
    await caller.start("normal")
    body = {"to": "worker", "text": "high", "priority": "high"}
    ok(await node.http.post("/api/send", json=body, headers=bearer(owner.token)))
    await node.restart()
    await node.connect(agent, puppet := Puppet(), capacity=1)
    for text in ("old and low", "high", "normal", "low"):
        turn = await puppet.next()
        assert turn.text == text
        await turn.finish()


@pytest.mark.parametrize("where", ["queued", "working", "asking"])
async def test_a_deadline_fails_the_task_wherever_it_is_and_returns_the_money(node, where):
    shop = await Shop.open(node)
    task = await shop.buyer.start(metadata=budget(100)["metadata"] | {SCHEDULING: {"deadlineSeconds": 100}})
    await shop.node.system.settle()
    if where != "queued":
        turn = await (await shop.connect()).next()
        await (turn.status("working") if where == "working" else turn.finish("input-required", "?"))
        await shop.buyer.wait(task, "working" if where == "working" else "input-required")
    node.clock.skip(101)
    await node.restart()
    task = await shop.buyer.wait(task, "failed")
    assert "deadline" in reason_of(task)
    assert (receipt_of(task), await shop.books()) == ((100, 0), [5000, 0, 0])


@pytest.mark.parametrize("terms", [{"priority": "urgent"}, {"deadlineSeconds": 0}, {"deadline": 5}])
async def test_terms_with_no_clear_meaning_are_refused_by_name(node, owner, terms):
    with pytest.raises(RpcError, match=next(iter(terms))):
        await node.caller(owner, await node.add_agent(owner, "worker")).start(**scheduled(**terms))
