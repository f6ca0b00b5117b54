"""An agent asks for credit, and its owner decides in the inbox."""

from msgspec.structs import replace

from tests.support.a2a import state_of
from tests.support.credits import Market, ok, refusal
from tests.support.node import eventually
from tests.support.notices import stored_bytes
from tests.support.paid import Shop
from tests.support.payments import CREDIT, Till, start_with_providers
from tests.support.receiver import LOOPBACK
from tests.support.smtp import SmtpServer
from tests.support.stripe import WEBHOOK, FakeStripe


def voucher(till, cents):
    order = {"offerId": till.market.offer_id, "quantity": cents * CREDIT, "maxAmountUc": str(cents * CREDIT)}
    return {"operation": "voucher", "request": order}


async def retained_outcome(till, top_up):
    async def ended():
        retained = (await till.read(top_up))["retained"]
        return retained["status"] != "waiting" and retained

    return await eventually(ended)


async def test_an_approval_shows_the_amount_leads_to_checkout_and_is_not_payment(till):
    top_up = ok(await till.ask(1250, key="k", reason="To finish\r\n the  report"))
    assert ok(await till.ask(1250, key="k", reason="To finish\r\n the  report")) == top_up
    assert (top_up["status"], top_up["checkoutUrl"]) == ("awaiting_approval", None)
    approval = await till.approval(top_up)
    for words in (
        "1,250 credits for $12.50",
        "To finish the report",
        f"{till.node.url}/app/credits?topUp={top_up['id']}",
    ):
        assert words in str(approval)
    assert (await till.desk.answer(approval, decision="approve")).status_code == 403
    assert till.stripe.calls == []

    await till.decide(top_up, "approve")
    page = (await till.until(top_up, status="awaiting_payment"))["checkoutUrl"]
    assert await till.credits("available") == [0]
    assert ok(await till.check_out(topUpId=top_up["id"]))["checkoutUrl"] == page
    await till.stripe.pay(page)
    assert await till.credits("paid") == [1250]
    assert refusal(await till.check_out(topUpId=top_up["id"])) == (409, "CONFLICT")

    async def steps():
        entries = (await till.desk.get("/api/activity"))["entries"]
        summaries = {entry["summary"] for entry in entries if entry["kind"] == "top-up"}
        return summaries == {"Top-up for @buyer: requested", "Top-up for @buyer: paid"}

    await eventually(steps)


async def test_a_request_that_is_rejected_canceled_or_ignored_ends_and_drops_what_it_retained(till):
    rejected, canceled, ignored = [ok(await till.ask(retain=voucher(till, 1))) for _ in range(3)]
    await till.decide(rejected, "reject", text="Not this month")
    assert (await till.until(rejected, status="denied"))["detail"] == "Not this month"
    approval = await till.approval(canceled)
    assert ok(await till.cancel(canceled))["status"] == "canceled"
    await till.desk.until(approval, "CANCELED")
    till.node.clock.skip(24 * 3600 + 1)
    await till.until(ignored, status="expired")
    for top_up in (rejected, canceled, ignored):
        assert (await till.read(top_up))["retained"]["status"] == "dropped"
    assert till.stripe.calls == []


async def test_a_retained_purchase_resumes_once_after_the_payment(till):
    assert refusal(await till.market.buy(300 * CREDIT)) == (402, "INSUFFICIENT_FUNDS")
    top_up = ok(await till.ask(retain=voucher(till, 300)))
    approval = await till.approval(top_up)
    assert refusal(await till.check_out(topUpId=top_up["id"], amountCents=50))[0] == 400
    await till.pay_request(top_up)
    await till.desk.until(approval, "CANCELED")
    await till.node.restart()
    for event in till.stripe.events:
        ok(await till.stripe.deliver(event, till.node.url + WEBHOOK))
    result = (await retained_outcome(till, top_up))["result"]
    assert await till.credits("available", "held") == [200, 300]
    assert result["voucher"].encode() not in stored_bytes(till.node)
    assert ok(await till.browser.get(f"/v1/payments/topups/{top_up['id']}"))["retained"]["result"] is None
    assert ok(await till.market.call(till.market.key, "/v1/vouchers/introspect", {"voucher": result["voucher"]}))[
        "active"
    ]


async def test_caps_are_checked_again_when_it_resumes(till):
    top_up = ok(await till.ask(retain=voucher(till, 300)))
    ok(await till.market.set_caps(dailyUc=str(299 * CREDIT)))
    await till.pay_request(top_up)
    assert (await retained_outcome(till, top_up))["error"]["code"] == "CAP_EXCEEDED"
    ok(await till.market.set_caps(dailyUc=None))
    await till.stripe.deliver(till.stripe.events[0], till.node.url + WEBHOOK)
    assert await till.credits("available", "held") == [500, 0]


async def test_what_a_revoked_token_retained_does_not_run(till):
    top_up, tokens = ok(await till.ask(retain=voucher(till, 300))), f"/api/addresses/{till.market.agent.handle}/tokens"
    (token,) = ok(await till.browser.get(tokens))["tokens"]
    till.market.agent.token = ok(await till.browser.post(tokens, json={}))["token"]
    (await till.browser.delete(f"{tokens}/{token['id']}")).raise_for_status()
    await till.pay_request(top_up)
    assert "revoked" in (await retained_outcome(till, top_up))["error"]["message"]
    assert await till.credits("available", "held") == [500, 0]


async def test_requests_that_cannot_work_are_refused(till):
    for retain, status, cause in (
        ({"operation": "transfer", "request": {}}, 400, "voucher"),
        ({"operation": "voucher", "request": {"offerId": till.market.offer_id}}, 400, "maxAmountUc"),
        ({"operation": "voucher", "request": {"offerId": "off_gone", "maxAmountUc": "1"}}, 404, "offer"),
        ({"operation": "voucher", "request": "x" * 300_000}, 413, "retain.request"),
    ):
        response = await till.ask(retain=retain)
        assert response.status_code == status and cause in response.text
    assert "amountCents" in (await till.ask(49)).text
    ok(await till.market.freeze(True))
    assert refusal(await till.ask()) == (403, "FROZEN")


async def test_a_flood_of_requests_is_limited_and_does_not_stop_the_owner(nursery, start_node):
    stripe = await FakeStripe().start(nursery)
    node = await start_node(LOOPBACK, replace(stripe.settings, max_open_top_ups=2, top_up_rate=3))
    till = Till(shop := await Shop.open(node, granted_uc=0), stripe, None)
    responses = [await till.ask() for _ in range(4)]
    assert [response.status_code for response in responses] == [201, 201, 409, 429]
    assert "--max-open-top-ups" in responses[2].text and "--top-up-rate" in responses[3].text
    assert state_of(await shop.buyer.send()) == "rejected"
    responses = [await till.check_out(amountCents=50, agentId=till.agent.id) for _ in range(4)]
    assert [response.status_code for response in responses] == [201, 201, 409, 429]


async def test_the_owner_is_told_where_to_pay_and_of_a_debt(nursery, start_node):
    with SmtpServer() as smtp:
        node, stripe, link = await start_with_providers(nursery, start_node, smtp.settings)
        till = Till(await Market.open(node), stripe, link)
        top_up = ok(await till.ask())
        assert "$5.00" in (await smtp.next("alice@example.com")).text
        await till.decide(top_up, "approve")
        mail = await smtp.next("alice@example.com")
        assert "Pay $5.00 to top up @buyer" in mail.subject and f"/app/credits?topUp={top_up['id']}" in mail.text
        intent = await till.pay_request(top_up)
        await till.market.hold(200 * CREDIT)
        await stripe.refund(intent, 500)
        assert "@buyer owes 200 credits" in (await smtp.next("alice@example.com")).subject
