"""Vouchers and captures: on one account, over a thousand, and after a million postings."""

import secrets
import time
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle
from typing import Any

import apsw
import httpx
import msgspec
import trio

from bench.a2a_work import bare_echo
from bench.load import Client, Target, Work, WrongReply, connect, median_ms, rate
from bench.report import Run
from bench.servers import EMAIL, PASSWORD, Node, quart_echo
from posthouse.cli.operator import ask_node
from posthouse.wire.ledger.accounts import Balance, CreditsRequest

CONNECTIONS = 32
ACCOUNTS = 1000
OLD_PURCHASES = 500_000  # Two postings each.
PLENTY_UC = 10**15

# Buying these over HTTP would take a quarter of an hour. `posthouse verify` then shows that they are as if bought.
_OLD_PURCHASES = """
BEGIN IMMEDIATE;
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :count)
INSERT INTO holds
SELECT printf('red_%032x', n), :account, :merchant, :offer, NULL, 0, 1, 0, :now, :now, 'captured', 1, 0, :now,
    NULL, NULL
FROM numbers;
INSERT INTO postings VALUES (NULL, 'grant', :account, NULL, NULL, 0, :count, 0, :now);
INSERT INTO postings SELECT NULL, entry, :account, :merchant, id, 0, 1, 0, :now
FROM holds CROSS JOIN (SELECT 'hold' AS entry UNION ALL SELECT 'capture');
INSERT INTO balances (account_id, spent_ms, day_spent_uc, month_spent_uc, welcome_uc, granted_uc, paid_uc,
    held_welcome_uc, held_granted_uc, held_paid_uc, debt_uc, low_mark_uc, daily_warned_ms, monthly_warned_ms)
VALUES (:account, :now, :count, :count, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
UPDATE payables SET granted_uc = :count;
COMMIT;
PRAGMA wal_checkpoint(TRUNCATE);
"""


async def post(client: Client, path: str, body: object, token: str = "") -> Any:
    key = f"Idempotency-Key: {secrets.token_hex(16)}\r\n"
    return msgspec.json.decode(await client.request(msgspec.json.encode(body), path, headers=key, token=token))


class Shop:
    """A node with one merchant, and buyers who each have every cap set."""

    def __init__(self, stack: ExitStack, run: Run) -> None:
        self.node = Node(stack, run.folder())
        self.target = Target(self.node.port, "/", self.node.key)

    async def open(self, buyers: int, old_purchases: int = 0) -> "Shop":
        async with connect(self.target) as client:
            merchant_id = (await post(client, "/v1/merchants", {"name": "Bench", "domain": "bench.example"}))["id"]
            path = f"/v1/merchants/{merchant_id}"
            self.key = (await post(client, f"{path}/api-keys", {"scopes": ["redemptions"]}))["key"]
            self.offer_id = (await post(client, f"{path}/offers", {"name": "Unit", "priceUc": "1"}))["id"]
            made = [await post(client, "/api/addresses", {"handle": f"buyer-{n}"}) for n in range(buyers)]
        self.node.operate("merchant", "verify", merchant_id)
        self.tokens, addresses = [one["token"] for one in made], [one["address"] for one in made]
        if old_purchases:
            with closing(apsw.Connection(str(self.node.folder / "posthouse.db"))) as db:
                db.set_busy_timeout(5000)
                ids = {"account": addresses[0]["id"], "merchant": merchant_id, "offer": self.offer_id}
                db.execute(_OLD_PURCHASES, ids | {"count": old_purchases, "now": int(time.time() * 1000)}).fetchall()
        await self._fund_and_cap(addresses)
        return self

    async def _fund_and_cap(self, addresses: list[Any]) -> None:
        caps = dict.fromkeys(("perTransactionUc", "dailyUc", "monthlyUc"), str(PLENTY_UC))
        async with httpx.AsyncClient(base_url=self.node.url, trust_env=False) as owner:
            (await owner.post("/api/login", json={"email": EMAIL, "password": PASSWORD})).raise_for_status()
            for address in addresses:
                grant = CreditsRequest(address["handle"], str(PLENTY_UC))
                await trio.to_thread.run_sync(ask_node, self.node.folder, "POST", "/credits/grant", grant, Balance)
                (await owner.patch(f"/v1/owner/agents/{address['id']}/caps", json=caps)).raise_for_status()

    def purchases(self, buyers: int) -> Work:
        tokens, order = cycle(self.tokens[:buyers]), {"offerId": self.offer_id, "maxAmountUc": "1"}

        async def buy_and_capture(client: Client) -> int:
            voucher = await post(client, "/v1/vouchers", order, next(tokens))
            captured = await post(client, f"/v1/redemptions/{voucher['redemptionId']}/capture", {}, self.key)
            if (captured["status"], captured["capturedUc"]) != ("captured", "1"):
                raise WrongReply(captured)
            return 2

        return buy_and_capture

    async def read_balance(self, client: Client) -> int:
        balance = msgspec.json.decode(await client.request(b"", "/v1/balance", "GET", token=self.tokens[0]))
        if balance["heldUc"] != "0":
            raise WrongReply(balance)
        return 1


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        new, old = await Shop(stack, run).open(ACCOUNTS), await Shop(stack, run).open(1, OLD_PURCHASES)
        echo = stack.enter_context(quart_echo())
        for shop in (new, old):
            await rate(shop.target, shop.purchases(ACCOUNTS), CONNECTIONS, run.seconds)  # Warms up.

        loads = {
            "One account": (new.target, new.purchases(1)),
            f"{ACCOUNTS:,} accounts": (new.target, new.purchases(ACCOUNTS)),
            "One account with a million postings": (old.target, old.purchases(1)),
            "Quart echo, no work": (echo, bare_echo),
        }
        rates = {name: partial(rate, *load, CONNECTIONS, run.seconds) for name, load in loads.items()}
        title = f"Voucher and capture requests, {CONNECTIONS} connections"
        await run.compare(title, "a second", rates, higher_is_better=True)

        shops = {"After a million postings": old, "A new account": new}
        balances = {name: partial(median_ms, s.target, s.read_balance, run.seconds / 4) for name, s in shops.items()}
        await run.compare("Reading a balance", "median ms", balances, higher_is_better=False)
        buys = {name: partial(median_ms, s.target, s.purchases(1), run.seconds / 4) for name, s in shops.items()}
        await run.compare("A voucher under three caps, and its capture", "median ms", buys, higher_is_better=False)
        for shop in (new, old):
            shop.node.operate("verify")
