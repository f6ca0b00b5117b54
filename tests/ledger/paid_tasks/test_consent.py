"""Nobody is charged a price that they did not accept."""

from posthouse.providers.agents.echo import Echo
from tests.support.a2a import output_of, reason_of, state_of
from tests.support.credits import ok, refusal
from tests.support.inbox import Desk
from tests.support.node import eventually
from tests.support.notices import with_time
from tests.support.paid import PAYMENT, Shop, budget, receipt_of
from tests.support.receiver import start_receiver
from tests.support.smtp import smtp  # noqa: F401
from tests.support.telegram import TOKEN, start_bot_api


async def test_a_client_that_knows_nothing_of_payments_works_once_the_owner_approves_in_person(shop):
    puppet = await shop.connect()
    task = await shop.buyer.send("Translate this")
    (approval,) = await shop.approvals()
    assert state_of(task) == "auth-required"
    assert task["status"]["message"]["metadata"][PAYMENT]["approvalId"] == approval["id"]
    assert approval["question"].startswith("May @buyer pay 0.0001 credits ($0.000001) to @seller?")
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


async def test_the_owner_approves_by_link_and_in_telegram_and_the_merchant_hears(start_node, nursery, smtp):  # noqa: F811
    bot, receiver = await start_bot_api(nursery), await start_receiver(nursery)
    node = await start_node(smtp.settings, bot.settings, receiver.settings)
    shop = await Shop.open(node, domain="127.0.0.1")
    await shop.connect(Echo())
    ok(await shop.call(shop.sam.token, f"{shop.path}/webhook", {"url": receiver.url}, "PUT"))
    by_link = await shop.buyer.send()
    mail = await smtp.next(shop.alice.email)
    assert "May @buyer pay 0.0001 credits ($0.000001) to @seller?" in mail.text
    ok(await node.http.post(mail.link, json={"decision": "approve"}))
    await shop.buyer.wait(by_link, "completed")
    (event,) = await receiver.wait(1)
    assert (event.json["type"], event.json["data"]["taskId"]) == ("redemption.captured", by_link["id"])

    pairing = ok(await shop.browser.put("/api/settings/telegram", json={"token": TOKEN}))["pairing"]
    await bot.write(f"/start {pairing['code']}")
    await with_time(node, lambda: bot.showing("Paired"))
    by_button = await shop.buyer.send()
    (card,) = await with_time(node, lambda: bot.showing("May @buyer pay"))
    await bot.press(card, "Approve")
    await with_time(node, lambda: "Yes, approve" in card.buttons)
    await bot.press(card, "Yes, approve")
    assert receipt_of(await shop.buyer.wait(by_button, "completed")) == (100, 100)


async def test_an_agent_cannot_read_a_task_whose_price_is_not_held(shop):
    unpaid = await shop.buyer.send()
    paid = await shop.buyer.start(contextId=unpaid["contextId"], **budget(100))
    await shop.node.system.settle()
    for path in ("/api/tasks/", "/a/seller/owner/tasks/"):
        reads = [await shop.get(shop.seller.token, path + task["id"]) for task in (unpaid, paid)]
        assert [read.status_code for read in reads] == [404, 200]
    for path in ("/a/seller/owner/inbox", f"/a/seller/owner/tasks/{paid['id']}/history"):
        assert [task["id"] for task in ok(await shop.get(shop.seller.token, path))["tasks"]] == [paid["id"]]


async def test_an_approval_pays_nothing_once_its_seller_is_gone(shop):
    task = await shop.buyer.send()
    ok(await shop.call(shop.sam.token, "/api/addresses/seller", method="DELETE"))
    await shop.decide(*await shop.approvals(), "approve")
    assert (await Desk(shop.node, shop.alice).until(task, "CANCELED"))["task"]["metadata"][PAYMENT]["capturedUc"] == "0"
    assert await shop.books() == [5000, 0, 0]
