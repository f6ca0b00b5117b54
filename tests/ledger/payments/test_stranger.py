"""On a node with open sign-up, somebody with no account gets from a priced address to a finished task."""

from posthouse.actors.identity.settings import Accounts, Signup
from posthouse.providers.agents.echo import Echo
from tests.support.a2a import Caller, output_of
from tests.support.accounts import application, token_of
from tests.support.credits import ok
from tests.support.node import PASSWORD
from tests.support.paid import PAYMENT, Shop, budget, receipt_of
from tests.support.payments import CREDIT, start_with_providers
from tests.support.smtp import SmtpServer


async def test_a_stranger_signs_up_pays_at_checkout_and_gets_the_work(nursery, start_node):
    with SmtpServer() as smtp:
        node, *_ = await start_with_providers(nursery, start_node, Accounts(signup=Signup.OPEN), smtp.settings)
        shop = await Shop.open(node, price_uc=5 * CREDIT, granted_uc=0)
        await shop.connect(Echo())
        browser = node.client()
        page = await browser.get("/a/seller", headers={"Accept": "text/html"})
        assert "5 credits" in page.text and "/app/signup" in page.text

        ok(await browser.post("/api/signup", json=application("stranger")))
        token = token_of((await smtp.next("stranger@example.com")).link)
        ok(await browser.post("/api/auth/verify", json={"token": token, "password": PASSWORD}))
        caller = Caller(browser, "/a/seller/rpc")
        task = await caller.wait(await caller.start("My first task", **budget(5 * CREDIT)), "auth-required")
        order = {"topUpId": task["status"]["message"]["metadata"][PAYMENT]["topUpId"]}
        top_up = ok(await browser.post("/v1/payments/checkout", json=order, headers={"Idempotency-Key": "1"}))
        assert "$0.50" in (await browser.get(top_up["checkoutUrl"])).text
        back = await browser.post(top_up["checkoutUrl"])
        assert back.headers["Location"] == f"{node.url}/app/credits?topUp={top_up['id']}"

        task = await caller.wait(task, "completed")
        assert (output_of(task), receipt_of(task)) == ("My first task", (5 * CREDIT, 5 * CREDIT))
        await node.system.settle()
        assert ok(await browser.get("/v1/balance"))["paidUc"] == str(45 * CREDIT)
        assert (await shop.payable())["paidUc"] == str(5 * CREDIT)
        assert await shop.problems() == {}
