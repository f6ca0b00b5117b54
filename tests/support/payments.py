"""A `Market` on a node that takes payments from stand-ins."""

from contextlib import contextmanager
from unittest.mock import patch

from posthouse.providers.outbound import Outbound
from tests.support.credits import ok
from tests.support.inbox import Desk
from tests.support.link import FakeLink
from tests.support.node import eventually
from tests.support.receiver import LOOPBACK
from tests.support.stand_in import HANG_S, Fault
from tests.support.stripe import WEBHOOK, FakeStripe

CREDIT = 1_000_000


async def start_with_providers(nursery, start_node, *settings):
    stripe = await FakeStripe().start(nursery)
    link = await FakeLink(stripe).start(nursery)
    node = await start_node(LOOPBACK, stripe.settings, link.settings, *settings)
    stripe.webhook_url = node.url + WEBHOOK
    return node, stripe, link


@contextmanager
def misbehaving(provider, **how):
    provider.fault = fault = Fault(**how)
    with patch.dict(Outbound.request.__kwdefaults__, {"timeout_s": HANG_S / 4} if fault.hangs else {}):
        yield fault
    provider.fault = None


class Till:
    """Alice buys credit for her agent."""

    def __init__(self, market, stripe, link):
        self.market, self.node, self.stripe, self.link = market, market.node, stripe, link
        self.browser, self.agent = market.browser, market.agent
        self.desk = Desk(self.node, market.alice)
        self._keys = iter(range(10**6))

    async def check_out(self, key=None, **body):
        headers = {"Idempotency-Key": key or f"checkout-{next(self._keys)}"}
        return await self.browser.post("/v1/payments/checkout", json=body, headers=headers)

    async def begin(self, cents):
        return ok(await self.check_out(amountCents=cents, agentId=self.agent.id))

    async def buy(self, cents):
        """Returns the payment intent."""
        return await self.stripe.pay((await self.begin(cents))["checkoutUrl"])

    async def ask(self, cents=500, key=None, **fields):
        return await self.market.call(
            self.agent.token, "/v1/payments/topups", {"amountCents": cents, **fields}, key=key
        )

    async def pay_request(self, top_up):
        return await self.stripe.pay(ok(await self.check_out(topUpId=top_up["id"]))["checkoutUrl"])

    async def cancel(self, top_up):
        return await self.browser.delete(f"/v1/payments/topups/{top_up['id']}")

    async def read(self, top_up):
        return ok(await self.market.get(self.agent.token, f"/v1/payments/topups/{top_up['id']}"))

    async def until(self, top_up, step_s=0, **fields):
        """Waits for the top-up to have these fields, while the node's clock skips `step_s` at each look."""

        async def reached():
            now = await self.read(top_up)
            return now if now.items() >= fields.items() else self.node.clock.skip(step_s)

        return await eventually(reached)

    async def status(self):
        return ok(await self.browser.get("/v1/payments/status"))

    async def credits(self, *names):
        return [amount / CREDIT for amount in await self.market.amounts(*names)]

    async def approval(self, top_up):
        approval = {"id": (await self.read(top_up))["approvalId"]}

        async def listed():
            return approval["id"] in await self.desk.inbox()

        await eventually(listed)
        return await self.desk.task(approval)

    async def decide(self, top_up, decision, **reply):
        path = f"/api/tasks/{(await self.approval(top_up))['id']}/answer"
        ok(await self.browser.post(path, json={"decision": decision, **reply}))

    async def consent_at_link(self):
        return self.link.consent(ok(await self.browser.post("/v1/payments/link/connect", json={}))["authorizationUrl"])

    async def connect_link(self):
        callback, query = await self.consent_at_link()
        return (await self.browser.get(callback, params=query)).headers["Location"]
