"""A budget permits spending only while its task is open, and only its owner's or an admin's satisfies the control."""

import pytest

from tests.support.a2a import state_of
from tests.support.credits import ok, refusal
from tests.support.inbox import Desk
from tests.support.node import bearer
from tests.support.paid import budget
from tests.support.workspaces import add_member


async def reject_all(shop):
    for approval in ok(await shop.browser.get("/api/inbox"))["tasks"]:
        await shop.decide(approval, "reject")


async def voucher(shop, task, amount_uc, agent=None):
    body = {"offerId": shop.offer_id, "quantity": amount_uc, "maxAmountUc": str(amount_uc)}
    headers = {"Idempotency-Key": f"{task['id']} {amount_uc}", "Lagrange-Task": task["id"]}
    return await shop.node.http.post("/v1/vouchers", json=body, headers=bearer((agent or shop.agent).token) | headers)


async def hire(shop, task, agent=None):
    hiring = shop.node.caller(agent or shop.agent, shop.seller, Lagrange_Task=task["id"])
    hired = await hiring.start()
    await shop.node.system.settle()
    return state_of(await hiring.get(hired))


@pytest.mark.parametrize("end", ["COMPLETED", "CANCELED"])
async def test_a_finished_task_lends_nothing_and_still_limits(shop, end):
    desk, puppet = Desk(shop.node, shop.alice), await shop.connect(agent=shop.agent)
    run = await desk.send("buyer", budgetUc="500")
    turn = await puppet.next()
    await (turn.finish("completed") if end == "COMPLETED" else desk.cancel(run))
    await desk.until(run, end)
    assert refusal(await voucher(shop, run, 501)) == (403, "APPROVAL_REQUIRED")
    if end == "COMPLETED":
        assert await hire(shop, run) == "auth-required"
    ok(await shop.set_caps(requireBudgetedRun=True))
    assert refusal(await voucher(shop, run, 1)) == (403, "APPROVAL_REQUIRED")
    assert await shop.books() == [5000, 0, 0]
    await reject_all(shop)


async def test_work_handed_on_in_time_keeps_the_budget_and_work_opened_later_does_not_get_it(shop):
    node, desk, puppet = shop.node, Desk(shop.node, shop.alice), await shop.connect(agent=shop.agent)
    deputy = await node.add_agent(shop.alice, "deputy")
    ok(await shop.adjust("grant", 1000, deputy))
    run = await desk.send("buyer", budgetUc="500")
    delegating = node.caller(shop.agent, deputy, Lagrange_Task=run["id"])
    early = await delegating.start()
    await (await puppet.next()).finish("completed")
    await desk.until(run, "COMPLETED")
    late = await delegating.start()
    assert [await hire(shop, early, deputy), await hire(shop, late, deputy)] == ["submitted", "auth-required"]
    await reject_all(shop)


async def test_only_the_owners_or_a_present_admins_budget_satisfies_the_control(shop):
    node = shop.node
    ok(await shop.set_caps(requireBudgetedRun=True))
    member, admin = await add_member(node, shop.alice, "mel"), await add_member(node, shop.alice, "ada", "admin")
    runs = [await Desk(node, who).send("buyer", budgetUc="900") for who in (member, admin, shop.alice)]
    assert [await hire(shop, run) for run in runs] == ["auth-required", "submitted", "submitted"]
    assert [(await voucher(shop, run, 1)).status_code for run in runs] == [403, 201, 201]
    ok(await shop.browser.put(f"/api/workspace/members/{admin.id}", json={"role": "member"}))
    assert await hire(shop, runs[1]) == "auth-required"
    await reject_all(shop)


async def test_an_api_key_cannot_satisfy_the_control_on_its_own_account(shop):
    own_id = ok(await shop.get(shop.alice.token, "/v1/me"))["agentId"]
    ok(await shop.adjust("grant", 1000, shop.alice))
    ok(await shop.browser.patch(f"/v1/owner/agents/{own_id}/caps", json={"requireBudgetedRun": True}))
    assert state_of(await shop.node.caller(shop.alice, shop.seller).send(**budget(100))) == "auth-required"
