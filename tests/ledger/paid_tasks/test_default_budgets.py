"""An address's default budget bounds what its workspace spends in each task that it receives."""

import pytest

from tests.support.a2a import state_of
from tests.support.credits import ok
from tests.support.inbox import Desk
from tests.support.node import bearer
from tests.support.paid import budget


async def edit(shop, handle="buyer", **fields):
    return await shop.call(shop.alice.token, f"/api/addresses/{handle}", fields, "PATCH")


async def hire(shop, task, **fields):
    hiring = shop.node.caller(shop.agent, shop.seller, Lagrange_Task=task["id"])
    child = await hiring.start(**fields)
    await shop.node.system.settle()
    return state_of(await hiring.get(child))


async def budgets_of(shop, person, task):
    found = ok(await shop.get(person.token, f"/api/runs/{task['id']}/budgets"))["budgets"]
    return [(each["isDefault"], each["budgetUc"], each["usedUc"]) for each in found]


@pytest.mark.parametrize("who", ["anonymous", "stranger", "owner"])
async def test_no_caller_lifts_it_and_its_question_goes_to_the_owner(shop, who):
    assert ok(await edit(shop, access="public", defaultBudgetUc="250"))["defaultBudgetUc"] == "250"
    caller = shop.node.caller({"anonymous": None, "stranger": shop.sam, "owner": shop.alice}[who], shop.agent)
    task = await caller.start(**budget(4000))
    assert [await hire(shop, task, **budget(1000)) for _ in range(4)] == ["submitted"] * 2 + ["auth-required"] * 2
    (question,) = await shop.approvals(1)
    assert "@buyer's default budget" in question["question"]
    assert (await Desk(shop.node, shop.sam).get("/api/inbox"))["tasks"] == []
    assert question["id"] not in str(await caller.get(task))
    assert (True, "250", "200") in await budgets_of(shop, shop.alice, task)

    await shop.node.restart()
    await shop.decide(question, "approve")
    assert await shop.books() == [4600, 400, 0]


async def test_a_stranger_neither_sees_nor_raises_it(shop):
    ok(await edit(shop, access="public", defaultBudgetUc="50"))
    task = await shop.node.caller(shop.sam, shop.agent).start(**budget(7))
    assert await budgets_of(shop, shop.sam, task) == [(False, "7", "0")]
    sam, path = await shop.node.sign_in(shop.sam), f"/api/tasks/{task['id']}/budget"
    assert (await sam.put(path, json={"budgetUc": "900", "isDefault": True})).status_code == 404
    ok(await sam.put(path, json={"budgetUc": "900"}))
    assert await hire(shop, task, **budget(100)) == "auth-required"
    assert ok(await shop.browser.put(path, json={"budgetUc": "100"}))["isDefault"] is True
    assert await shop.books() == [4900, 100, 0]


async def test_it_permits_nothing(shop):
    ok(await edit(shop, defaultBudgetUc="1000"))
    task = await shop.node.caller(shop.alice, shop.agent).start()
    assert await hire(shop, task) == "auth-required"
    assert "only a default budget" in (await shop.approvals(1))[0]["question"]
    ok(await shop.set_caps(requireBudgetedRun=True))
    assert await hire(shop, task, **budget(100)) == "auth-required"
    assert await shop.books() == [5000, 0, 0]


async def test_it_bounds_vouchers_and_open_tasks_keep_it(shop):
    ok(await edit(shop, defaultBudgetUc="100"))
    caller = shop.node.caller(shop.alice, shop.agent)
    bounded = await caller.start("one")
    assert ok(await edit(shop, defaultBudgetUc=None))["defaultBudgetUc"] is None
    free, statuses = await caller.start("two"), []
    for number, task in enumerate((bounded, bounded, free, free)):
        headers = bearer(shop.agent.token) | {"Lagrange-Task": task["id"], "Idempotency-Key": str(number)}
        body = {"offerId": shop.offer_id, "quantity": 60, "maxAmountUc": "60"}
        statuses.append((await shop.node.http.post("/v1/vouchers", json=body, headers=headers)).status_code)
    assert statuses == [201, 403, 201, 201]


async def test_it_is_an_amount_on_an_agent(shop):
    for bad in ("-1", "1.5", 5, "9" * 30):
        response = await edit(shop, defaultBudgetUc=bad)
        assert (response.status_code, "defaultBudgetUc" in response.text) == (400, True)
    assert "cannot have a default budget" in (await edit(shop, "alice", defaultBudgetUc="1")).text
    made = ok(await shop.call(shop.alice.token, "/api/addresses", {"handle": "new", "defaultBudgetUc": "0"}))
    assert made["address"]["defaultBudgetUc"] == "0"
