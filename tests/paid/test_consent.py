"""Nobody is charged a price that they did not accept."""

from posthouse.providers.agents.echo import Echo
from tests.support.a2a import output_of, reason_of, state_of
from tests.support.credits import ok, refusal
from tests.support.inbox import Desk
from tests.support.node import eventually
from tests.support.paid import PAYMENT, budget, receipt_of


async def test_a_client_that_knows_nothing_of_payments_works_once_the_owner_approves_in_person(shop):
    puppet = await shop.connect()
    task = await shop.buyer.send("Translate this")
    (approval,) = await shop.approvals()
    assert state_of(task) == "auth-required"
    assert task["status"]["message"]["metadata"][PAYMENT]["approvalId"] == approval["id"]
    assert approval["question"].startswith("May @buyer pay 0.0001 credits to @seller?")
    assert (approval["parentId"], f"Run: {task['id']}" in approval["question"]) == (task["id"], True)
    assert [run["status"] for run in ok(await shop.browser.get("/api/runs"))["runs"]] == ["waiting"]

    for other in (shop.agent, shop.alice, shop.sam):
        for target in (approval, task):
            assert (await Desk(shop.node, other).answer(target, decision="approve")).is_client_error
    assert state_of(await shop.buyer.send("approve", taskId=task["id"])) == "auth-required"
    ok(await shop.call(shop.key, f"{shop.path}/offers/{shop.price_id}", {"priceUc": "900"}, "PATCH"))
    await shop.node.restart()
    assert (puppet.turns, await shop.books()) == ([], [5000, 0, 0])

    await shop.decide(approval, "approve")
    turn = await puppet.next()
    await turn.finish()
    assert (turn.text, receipt_of(await shop.buyer.wait(task, "completed"))) == ("Translate this", (100, 100))


async def test_a_rejection_a_freeze_a_cancel_and_silence_each_end_a_waiting_task_unpaid(shop):
    puppet = await shop.connect()
    task = await shop.buyer.send(**budget(99))
    await shop.decide(*await shop.approvals(), "reject")
    assert "owner rejected it" in reason_of(await shop.buyer.wait(task, "rejected"))

    task = await shop.buyer.send()
    ok(await shop.freeze(True))
    await shop.decide(*await shop.approvals(), "approve")
    assert "frozen" in reason_of(await shop.buyer.wait(task, "rejected"))
    ok(await shop.freeze(False))

    task = await shop.buyer.send()
    await shop.approvals(1)
    await shop.buyer.cancel(task)
    await shop.approvals(0)

    task = await shop.buyer.send()
    shop.node.clock.skip(24 * 3600)
    assert "in time" in reason_of(await shop.buyer.wait(task, "rejected"))
    assert (puppet.turns, await shop.books()) == ([], [5000, 0, 0])


async def test_the_owners_controls_ask_even_within_a_budget(shop):
    await shop.connect(Echo())
    ok(await shop.set_caps(approvalAboveUc="100"))
    assert output_of(await shop.buyer.send("hi", **budget(100))) == "hi"
    ok(await shop.set_caps(approvalAboveUc="99"))
    assert state_of(await shop.buyer.send(**budget(100))) == "auth-required"

    ok(await shop.set_caps(approvalAboveUc=None, requireBudgetedRun=True))
    assert state_of(await shop.buyer.send(**budget(100))) == "auth-required"
    run = await Desk(shop.node, shop.alice).send("buyer", budgetUc="100")
    hiring = shop.node.caller(shop.agent, shop.seller, Lagrange_Task=run["id"])
    assert state_of(await hiring.send()) == "completed"


async def test_a_voucher_is_put_to_the_owner_and_its_buyer_polls(shop):
    ok(await shop.set_caps(approvalAboveUc="9"))
    polls = {}
    for key in ("yes", "no", "yes"):
        asked = await shop.buy(10, key=key)
        assert refusal(asked) == (403, "APPROVAL_REQUIRED")
        polls[key] = asked.json()["message"].split()[-1]

    async def poll(key, status):
        found = ok(await shop.get(shop.agent.token, polls[key]))
        return found["status"] == status and found

    await shop.approvals(2)
    shop.node.clock.skip(3600)  # Longer than a voucher lives.
    for key, decision in (("yes", "approve"), ("no", "reject")):
        waiting = await poll(key, "needs_approval")
        assert waiting["voucher"] is None
        await shop.decide({"id": waiting["approvalId"]}, decision)
    held = await eventually(lambda: poll("yes", "held"))
    assert ok(await shop.buy(10, key="yes"))["voucher"] == held["voucher"]
    assert (await eventually(lambda: poll("no", "refused")))["voucher"] is None
    assert refusal(await shop.buy(10, key="no")) == (403, "NOT_APPROVED")
    ok(await shop.redeem("capture", held["redemptionId"]))
    assert await shop.books() == [4990, 0, 10]
