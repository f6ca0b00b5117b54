"""A merchant, a buyer and their owners on a real node."""

import secrets

from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.funding import fund
from posthouse.actors.ledger.accounts.holds import place_hold, settle_hold
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.wire.ledger.ledger import HoldStatus, PostingKind
from posthouse.wire.ledger.money import Split
from posthouse.wire.ledger.spending import Purchase
from tests.support.node import bearer

ALL_SCOPES = ["catalog", "offers", "redemptions", "introspect"]


class MintPaidCredit(ActorMessage[None]):
    amount_uc: int


@handler
def mint_paid_credit(account: Account, message: MintPaidCredit, change: Change) -> None:
    fund(account, PostingKind.PURCHASE, Split(paid=message.amount_uc), change)


class PlaceDirectly(ActorMessage[None]):
    """A hold that no voucher stands behind: a task's, or a service's."""

    purchase: Purchase


@handler
def place_directly(account: Account, message: PlaceDirectly, change: Change) -> None:
    place_hold(account, message.purchase, change)


class CaptureDirectly(ActorMessage[None]):
    hold_id: str
    amount_uc: int


@handler
def capture_directly(account: Account, message: CaptureDirectly, change: Change) -> None:
    settle_hold(account, account.find_hold(message.hold_id), HoldStatus.CAPTURED, change, message.amount_uc)


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refusal(response):
    assert set(response.json()) == {"code", "message"}, response.text
    return response.status_code, response.json()["code"]


class Market:
    """`agent`, which `alice` owns, buys from `sam`'s merchant. Its one offer costs 1 Uc apiece."""

    @classmethod
    async def open(cls, node, granted_uc=0, domain="shop.example"):
        self = cls()
        self.node, self.operator = node, node.operator()
        self.alice, self.sam = await node.add_person("alice"), await node.add_person("sam")
        self.agent = await node.add_agent(self.alice, "buyer")
        self.browser = await node.sign_in(self.alice)
        self.merchant_id, self.key, self.offer_id = await self.add_merchant(self.sam, domain)
        self.path = f"/v1/merchants/{self.merchant_id}"
        if granted_uc:
            ok(await self.adjust("grant", granted_uc))
        return self

    async def add_merchant(self, owner, domain):
        merchant_id = ok(await self.call(owner.token, "/v1/merchants", {"name": "Shop", "domain": domain}))["id"]
        ok(await self.operator.post(f"/merchants/{merchant_id}/verify"))
        path = f"/v1/merchants/{merchant_id}"
        key = ok(await self.call(owner.token, f"{path}/api-keys", {"scopes": ALL_SCOPES}))["key"]
        return merchant_id, key, ok(await self.call(key, f"{path}/offers", {"name": "Unit", "priceUc": "1"}))["id"]

    async def call(self, token, path, body=None, method="POST", key=None):
        headers = bearer(token) | {"Idempotency-Key": secrets.token_hex(8) if key is None else key}
        return await self.node.http.request(method, path, json=body, headers=headers)

    async def get(self, token, path, **query):
        return await self.node.http.get(path, params=query, headers=bearer(token))

    async def adjust(self, action, amount_uc, agent=None, key=None):
        body = {"handle": (agent or self.agent).handle, "amountUc": str(amount_uc), "key": key}
        return await self.operator.post(f"/credits/{action}", json=body)

    async def balance(self, agent=None):
        return ok(await self.get((agent or self.agent).token, "/v1/balance"))

    async def amounts(self, *names):
        balance = await self.balance()
        return [int(balance[f"{name}Uc"]) for name in names]

    async def payable(self):
        return ok(await self.get(self.key, self.path))["payable"]

    async def set_caps(self, agent=None, **caps):
        return await self.browser.patch(f"/v1/owner/agents/{(agent or self.agent).id}/caps", json=caps)

    async def freeze(self, frozen, agent=None):
        return await self.browser.post(f"/v1/owner/agents/{(agent or self.agent).id}/freeze", json={"frozen": frozen})

    async def buy(self, amount_uc, agent=None, key=None):
        body = {"offerId": self.offer_id, "quantity": amount_uc, "maxAmountUc": str(amount_uc)}
        return await self.call((agent or self.agent).token, "/v1/vouchers", body, key=key)

    async def hold(self, amount_uc, agent=None):
        return ok(await self.buy(amount_uc, agent))["redemptionId"]

    async def redeem(self, action, hold_id, amount_uc=None, key=None):
        body = {} if amount_uc is None else {"amountUc": str(amount_uc)}
        return await self.call(self.key, f"/v1/redemptions/{hold_id}/{action}", body, key=key)

    async def settle(self, amount_uc, credit, reference):
        body = {"amountUc": str(amount_uc), "credit": credit, "reference": reference}
        return await self.operator.post(f"/merchants/{self.merchant_id}/settlements", json=body)

    async def problems(self):
        return {
            check["name"]: check["problems"]
            for check in ok(await self.operator.get("/verification"))
            if check["problems"]
        }
