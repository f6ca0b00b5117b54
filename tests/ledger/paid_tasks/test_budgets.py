"""A budget bounds what its workspace's agents hold and capture in a task and all below it."""

from collections import Counter

import trio

from posthouse.actors.ledger.budgets.budgets import CLAIM_WITHIN_MS
from posthouse.actors.ledger.budgets.messages import ReserveForRequest, budgets_key, under_budgets
from posthouse.providers.agents.echo import Echo
from posthouse.storage.tasks import tasks
from posthouse.wire.ledger.spending import BudgetReservation
from tests.support.a2a import message, state_of
from tests.support.credits import ok, refusal
from tests.support.inbox import Desk
from tests.support.node import bearer, eventually
from tests.support.paid import budget, charge


async def start_run(shop, budget_uc):
    """Alice's task for her buyer, and the buyer's way to hire the seller for it."""
    run = await Desk(shop.node, shop.alice).send("buyer", budgetUc=str(budget_uc))
    return run, shop.node.caller(shop.agent, shop.seller, Lagrange_Task=run["id"])


async def outcome(shop, caller, **fields):
    task = await caller.start(**fields)
    await shop.node.system.settle()
    return state_of(await caller.get(task))


async def test_of_100_parallel_tasks_under_a_budget_for_10_exactly_10_are_held_and_the_rest_share_one_question(shop):
    puppet = await shop.connect(capacity=100)
    run, hiring = await start_run(shop, 1000)
    async with trio.open_nursery() as nursery:
        for _ in range(100):
            nursery.start_soon(hiring.start)
    (question,) = await shop.approvals(1)
    await eventually(lambda: len(puppet.turns) >= 10)
    assert (await shop.books(), len(puppet.turns)) == ([4000, 1000, 0], 10)
    sent = (await hiring.call("ListTasks", pageSize=100))["tasks"]
    assert Counter(map(state_of, sent)) == {"submitted": 10, "auth-required": 90}

    assert "on @seller" in question["question"]
    await shop.node.restart()
    await shop.decide(question, "approve")
    assert await shop.books() == [3000, 2000, 0]
    assert [each["id"] != question["id"] for each in await shop.approvals(1)] == [True]
    ok(await Desk(shop.node, shop.alice).cancel(run))
    await shop.approvals(0)
    assert await shop.books() == [5000, 0, 0]


async def test_releases_remainders_and_refusals_return_to_the_budget_and_a_no_refuses_all_that_wait(shop):
    puppet = await shop.connect()
    _, hiring = await start_run(shop, 230)
    ok(await shop.freeze(True))
    assert await outcome(shop, hiring) == "rejected"
    ok(await shop.freeze(False))
    for state, charge_uc in (("failed", 100), ("completed", 100), ("completed", 30)):
        task = await hiring.start()
        await (await puppet.next()).finish(state, metadata=charge(charge_uc))
        await hiring.wait(task, state)
    await shop.node.restart()

    within, over = await hiring.start(), await hiring.send()
    assert state_of(over) == "auth-required"
    await shop.approvals(1)
    await hiring.cancel(within)
    await shop.approvals(0)  # The room that came back went to the task that waited.
    assert await shop.books() == [4770, 100, 130]

    given_up = await hiring.send()
    await shop.approvals(1)
    await hiring.cancel(given_up)
    await shop.approvals(0)
    waiting = [await hiring.send(), await hiring.send()]
    await shop.decide(*await shop.approvals(1), "reject")
    for task in waiting:
        await hiring.wait(task, "rejected")
    assert (await outcome(shop, hiring), await shop.approvals(0)) == ("rejected", [])


async def test_a_descendant_can_lower_a_budget_but_not_raise_it_and_each_pays_for_itself(shop):
    node, (_, hiring) = shop.node, await start_run(shop, 200)
    deputy = await node.add_agent(shop.alice, "deputy")
    ok(await shop.adjust("grant", 1000, deputy))
    delegating = node.caller(shop.agent, deputy, Lagrange_Task=hiring.http.headers["Lagrange-Task"])
    for budget_uc, outcomes in ((150, ["submitted", "auth-required"]), (9000, ["submitted", "auth-required"])):
        below = node.caller(deputy, shop.seller, Lagrange_Task=(await delegating.start(**budget(budget_uc)))["id"])
        assert [await outcome(shop, below), await outcome(shop, below)] == outcomes
    assert await outcome(shop, hiring, **budget(100)) == "auth-required"
    assert ((await shop.balance(deputy))["heldUc"], await shop.amounts("held")) == ("200", [0])


async def test_a_budget_covers_its_own_tasks_price_and_is_no_consent_for_another_workspace(shop):
    node = shop.node
    expert = await node.add_agent(shop.sam, "expert", access="public")
    ok(await shop.call(shop.key, f"{shop.path}/offers", {"name": "Advice", "priceUc": "100", "address": "expert"}))
    ok(await shop.adjust("grant", 1000, shop.seller))
    deputy = await node.add_agent(shop.alice, "deputy", access="public")
    ok(await shop.adjust("grant", 1000, deputy))

    hired = await shop.buyer.start(**budget(250))
    assert await outcome(shop, node.caller(shop.seller, expert, Lagrange_Task=hired["id"])) == "auth-required"
    called_back = await node.caller(shop.seller, deputy, Lagrange_Task=hired["id"]).start()
    below = node.caller(deputy, expert, Lagrange_Task=called_back["id"])
    assert [await outcome(shop, below), await outcome(shop, below)] == ["submitted", "auth-required"]


async def test_vouchers_count_against_the_budget_once_and_show_in_the_runs_cost(shop):
    await shop.connect(Echo())
    run, hiring = await start_run(shop, 300)

    async def buy(amount_uc, key):
        body = {"offerId": shop.offer_id, "quantity": amount_uc, "maxAmountUc": str(amount_uc)}
        headers = bearer(shop.agent.token) | {"Idempotency-Key": key, "Lagrange-Task": run["id"]}
        return await shop.node.http.post("/v1/vouchers", json=body, headers=headers)

    first, again = ok(await buy(120, "a")), ok(await buy(120, "a"))
    assert first == again
    ok(await shop.set_caps(perTransactionUc="150"))
    assert refusal(await buy(180, "b")) == (403, "CAP_EXCEEDED")
    ok(await shop.redeem("capture", first["redemptionId"], 70))
    await shop.node.system.settle()
    paid = (await hiring.call("SendMessage", message=message()))["task"]
    ok(await buy(130, "c"))
    assert refusal(await buy(1, "d")) == (403, "APPROVAL_REQUIRED")

    detail = ok(await shop.browser.get(f"/api/runs/{run['id']}"))
    costs = {task["id"]: task["cost"] for task in detail["tasks"] if task["cost"]}
    assert costs == {run["id"]: {"credits": "0.00007"}, paid["id"]: {"credits": "0.0001"}}
    assert detail["run"]["cost"] == {"credits": "0.00017"}
    money = [
        (entry["kind"], entry["data"]["heldUc"]) for entry in detail["entries"] if "heldUc" in (entry["data"] or ())
    ]
    assert money == [("hold", "120"), ("charge", "120"), ("hold", "100"), ("charge", "100"), ("hold", "130")]
    sold = await Desk(shop.node, shop.sam).get(f"/api/runs/{paid['id']}")
    assert (sold["run"]["cost"], "sale" in [entry["kind"] for entry in sold["entries"]]) == ({}, True)


async def test_the_reservation_of_a_request_that_died_returns_by_itself(shop):
    node, (run, hiring) = shop.node, await start_run(shop, 100)
    row = tasks.by_id(node.db, run["id"])
    budget = under_budgets(node.db, BudgetReservation(row.id), row, row.workspace_id, "dead")
    await node.system.ask(budgets_key(budget.reservation), ReserveForRequest(shop.agent.id, budget, 100))
    waiting = await hiring.send()
    assert (state_of(waiting), await shop.problems()) == ("auth-required", {})
    node.clock.skip(CLAIM_WITHIN_MS / 1000)
    await hiring.wait(waiting, "submitted")


async def test_a_voucher_shares_the_question_of_a_task_and_is_issued_once_the_budget_is_raised(shop):
    run, hiring = await start_run(shop, 50)
    body = {"offerId": shop.offer_id, "quantity": 60, "maxAmountUc": "60"}
    headers = bearer(shop.agent.token) | {"Idempotency-Key": "k", "Lagrange-Task": run["id"]}
    task = await hiring.send()
    assert refusal(await shop.node.http.post("/v1/vouchers", json=body, headers=headers)) == (403, "APPROVAL_REQUIRED")
    await shop.node.system.settle()
    await shop.approvals(1)
    ok(await shop.browser.put(f"/api/tasks/{run['id']}/budget", json={"budgetUc": "160"}))
    await hiring.wait(task, "submitted")
    await shop.approvals(0)
    assert ok(await shop.node.http.post("/v1/vouchers", json=body, headers=headers))["amountUc"] == "60"
