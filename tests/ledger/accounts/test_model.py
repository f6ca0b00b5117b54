"""Random operations on the real node and on a model that shares no code with it.

The model keeps no totals. It keeps a list of what happened, and works each answer out from the whole list.
"""

import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.credits import Market, MintPaidCredit, ok
from tests.support.node import eventually

STEPS = 300
LIFETIME = timedelta(seconds=900)


@dataclass
class ModelHold:
    coins: str  # One letter for each microcredit: "g" for granted and "p" for paid.
    expires: datetime
    settled: datetime | None = None
    captured: int = 0
    refunded: int = 0

    def is_open(self, now):
        return self.settled is None and now < self.expires

    def kept(self):
        return self.coins[: self.captured - self.refunded]


@dataclass
class ModelAccount:
    issued: Counter = field(default_factory=Counter)
    holds: list = field(default_factory=list)
    caps: dict = field(default_factory=dict)
    frozen: bool = False

    def purse(self, now):
        gone = "".join(hold.coins if hold.is_open(now) else hold.kept() for hold in self.holds)
        return "".join(kind * (self.issued[kind] - gone.count(kind)) for kind in "gp")

    def held(self, now):
        return sum(len(hold.coins) for hold in self.holds if hold.is_open(now))

    def spent(self, now, window):
        return sum(h.captured for h in self.holds if h.settled and h.settled.strftime(window) == now.strftime(window))

    def verdict(self, amount, now):
        used = {
            "perTransactionUc": 0,
            "dailyUc": self.held(now) + self.spent(now, "%Y%m%d"),
            "monthlyUc": self.held(now) + self.spent(now, "%Y%m"),
        }
        if self.frozen:
            return "FROZEN"
        if any(cap is not None and used[name] + amount > int(cap) for name, cap in self.caps.items()):
            return "CAP_EXCEEDED"
        return "INSUFFICIENT_FUNDS" if amount > len(self.purse(now)) else "ok"

    def balance(self, now):
        purse = self.purse(now)
        amounts = {
            "availableUc": len(purse),
            "grantedUc": purse.count("g"),
            "paidUc": purse.count("p"),
            "heldUc": self.held(now),
            "spentTodayUc": self.spent(now, "%Y%m%d"),
            "spentThisMonthUc": self.spent(now, "%Y%m"),
        }
        return {name: str(amount) for name, amount in amounts.items()} | {"frozen": self.frozen}


class Run:
    def __init__(self, market, agents, seed):
        self.market, self.random = market, random.Random(seed)
        self.accounts = [(agent, ModelAccount()) for agent in agents]
        self.holds, self.accepted, self.paid_out, self.seen = {}, [], Counter(), Counter()
        self.now = datetime(2100, 1, 30, 23, 30, tzinfo=UTC)
        market.node.clock.now_ms = lambda: int(self.now.timestamp()) * 1000

    async def expect(self, verdict, call):
        """Returns the reply if the model and the node both accept the request."""
        key = f"key-{self.seen.total()}"
        response = await call(key)
        assert ("ok" if response.is_success else response.json()["code"]) == verdict, response.text
        self.seen[verdict] += 1
        if response.is_success:
            self.accepted.append((call, key, response.content))
            return response.json()
        return None

    def payable(self):
        return Counter("".join(hold.kept() for hold in self.holds.values())) - self.paid_out

    def some_hold(self):
        return self.random.choice(list(self.holds.items())[-5:])

    async def grant(self, agent, account, amount):
        await self.expect("ok", lambda key: self.market.adjust("grant", amount, agent, key))
        account.issued["g"] += amount

    async def pay_in(self, agent, account, amount):
        await self.market.node.system.ask(agent.id, MintPaidCredit(amount))
        account.issued["p"] += amount

    async def revoke(self, agent, account, amount):
        verdict = "ok" if amount <= account.purse(self.now).count("g") else "INSUFFICIENT_FUNDS"
        if await self.expect(verdict, lambda key: self.market.adjust("revoke", amount, agent, key)):
            account.issued["g"] -= amount

    async def buy(self, agent, account, amount):
        if reply := await self.expect(account.verdict(amount, self.now), lambda k: self.market.buy(amount, agent, k)):
            account.holds.append(ModelHold(account.purse(self.now)[:amount], self.now + LIFETIME))
            self.holds[reply["redemptionId"]] = account.holds[-1]

    async def capture(self, agent, account, amount):
        hold_id, hold = self.some_hold()
        part = self.random.choice([None, amount // 2])
        verdict = "INVALID_REQUEST" if (part or 0) > len(hold.coins) else "ok"
        verdict = verdict if hold.is_open(self.now) else "ALREADY_SETTLED"
        if await self.expect(verdict, lambda key: self.market.redeem("capture", hold_id, part, key)):
            hold.settled, hold.captured = self.now, len(hold.coins) if part is None else part

    async def release(self, agent, account, amount):
        hold_id, hold = self.some_hold()
        verdict = "ok" if hold.is_open(self.now) else "ALREADY_SETTLED"
        if await self.expect(verdict, lambda key: self.market.redeem("release", hold_id, None, key)):
            hold.settled = self.now

    async def refund(self, agent, account, amount):
        hold_id, hold = self.some_hold()
        coins = hold.kept()[-amount:]
        verdict = "CONFLICT" if not coins else "ok" if Counter(coins) <= self.payable() else "INSUFFICIENT_FUNDS"
        if await self.expect(verdict, lambda key: self.market.redeem("refund", hold_id, len(coins), key)):
            hold.refunded += len(coins)

    async def pay_out(self, agent, account, amount):
        credit = self.random.choice(["granted", "paid"])
        verdict = "ok" if amount <= self.payable()[credit[0]] else "INSUFFICIENT_FUNDS"
        if await self.expect(verdict, lambda key: self.market.settle(amount, credit, key)):
            self.paid_out[credit[0]] += amount

    async def change_cap(self, agent, account, amount):
        name, scale = self.random.choice([("perTransactionUc", 2), ("dailyUc", 4), ("monthlyUc", 10)])
        account.caps[name] = self.random.choice([None, str(amount * scale)])
        ok(await self.market.set_caps(agent, **{name: account.caps[name]}))

    async def freeze(self, agent, account, amount):
        account.frozen = not account.frozen and amount < 30
        ok(await self.market.freeze(account.frozen, agent))

    async def retry(self, agent, account, amount):
        call, key, first = self.random.choice(self.accepted)
        assert (await call(key)).content == first

    async def wait(self, agent, account, amount):
        self.now += timedelta(seconds=self.random.choice([1, 450, 450, 899, 900, 86_400]))
        await eventually(self.agree)

    async def restart(self, agent, account, amount):
        await self.market.node.restart()

    async def agree(self):
        for agent, account in self.accounts:
            if not account.balance(self.now).items() <= (await self.market.balance(agent)).items():
                return False
        owed, payable = self.payable(), await self.market.payable()
        return (payable["grantedUc"], payable["paidUc"]) == (str(owed["g"]), str(owed["p"]))


WEIGHTS = {
    Run.grant: 7, Run.pay_in: 4, Run.revoke: 2, Run.buy: 30, Run.capture: 16, Run.release: 5, Run.refund: 6,
    Run.pay_out: 3, Run.change_cap: 7, Run.freeze: 4, Run.retry: 8, Run.wait: 6, Run.restart: 1,
}  # fmt: skip


@pytest.mark.parametrize("seed", [1, 2])
async def test_the_ledger_and_the_model_always_agree(node, seed):
    market = await Market.open(node)
    run = Run(market, [market.agent, await node.add_agent(market.alice, "second")], seed)
    market.browser = await node.sign_in(market.alice)
    await run.grant(*run.accounts[0], 100)
    await run.buy(*run.accounts[0], 10)
    operations = run.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS)
    for step, operation in enumerate(operations):
        await operation(run, *run.random.choice(run.accounts), run.random.randint(1, 60))
        assert await run.agree(), f"after step {step}, {operation.__name__}"
    assert await market.problems() == {}
    assert set(operations) == set(WEIGHTS)
    assert {"ok", "CAP_EXCEEDED", "INSUFFICIENT_FUNDS", "ALREADY_SETTLED"} <= set(run.seen)
    assert any(hold.settled is None and not hold.is_open(run.now) for hold in run.holds.values())
