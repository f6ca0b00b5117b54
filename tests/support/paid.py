"""An agent with a price, and a buyer with credit."""

from contextlib import closing

import apsw
import httpx

from posthouse.storage.folder import DATABASE_NAME
from tests.support.credits import Market, ok
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet

PAYMENT = "urn:posthouse:payment:v1"


def budget(amount_uc):
    """Keyword arguments for a caller's `send` or `start`."""
    return {"metadata": {PAYMENT: {"budgetUc": str(amount_uc)}}}


def charge(amount_uc):
    """Metadata for a puppet's status."""
    return {PAYMENT: {"chargeUc": str(amount_uc)}}


def receipt_of(task):
    """What was held and what was captured, or None for a task that has no receipt."""
    receipt = task.get("metadata", {}).get(PAYMENT)
    return receipt and (int(receipt["heldUc"]), int(receipt["capturedUc"]))


class Shop(Market):
    """A market in which `sam` also has `seller`, a public agent with a price. `buyer` calls it as `agent`."""

    @classmethod
    async def open(cls, node, price_uc=100, granted_uc=5000, domain="shop.example", **terms):
        self = await super().open(node, granted_uc, domain)
        self.seller = await node.add_agent(self.sam, "seller", access="public")
        offer = {"name": "Work", "priceUc": str(price_uc), "address": "seller", **terms}
        self.price_id = ok(await self.call(self.key, f"{self.path}/offers", offer))["id"]
        self.buyer = node.caller(self.agent, self.seller)
        return self

    async def connect(self, backend=None, capacity=4, agent=None):
        """Puts the seller online, and returns its back end, by default a puppet."""
        backend = backend or Puppet()
        self.tunnel = await self.node.connect(agent or self.seller, backend, capacity)
        return backend

    async def approvals(self, count=1):
        """Waits until `alice` has exactly that many."""

        async def listed():
            inbox = ok(await self.browser.get("/api/inbox"))
            return inbox if len(inbox["tasks"]) == count else None

        return (await eventually(listed))["tasks"]

    async def decide(self, approval, decision):
        ok(await self.browser.post(f"/api/tasks/{approval['id']}/answer", json={"decision": decision}))

    async def books(self):
        """The buyer's available and held credit, and the merchant's payable, once every message has arrived."""
        await self.node.system.settle()
        return [*await self.amounts("available", "held"), int((await self.payable())["totalUc"])]


def open_shop(node, price_uc, granted_uc):
    """On a `NodeProcess`, alice gets @seller, with a price, and @buyer, with credit. Returns their tokens."""
    tokens = node.add_agent("seller"), node.add_agent("buyer")
    url, price = f"{node.url}/api/addresses/seller/price", {"priceUc": str(price_uc)}
    ok(httpx.put(url, json=price, headers=bearer(node.key), trust_env=False))
    node.operate("credits", "grant", "buyer", f"{granted_uc // 10**6}.{granted_uc % 10**6:06}")
    return tokens


def escrow_problems(folder):
    """Reads the ledger's postings apart from the product. Call it once every task has ended and all is quiet."""
    # Not `sqlite3`: a second copy of SQLite in the node's process would not see its locks, and would cut its files.
    with closing(apsw.Connection(str(folder / DATABASE_NAME), flags=apsw.SQLITE_OPEN_READONLY)) as db:
        rows = db.execute(
            """
            SELECT tasks.id, state, price_uc, charge_uc, attempt, count(DISTINCT holds.id),
                   total(uc * (entry = 'hold')), total(entry = 'capture'), total(uc * (entry = 'capture')),
                   total(uc * (entry = 'release'))
            FROM tasks LEFT JOIN holds ON holds.task_id = tasks.id
            LEFT JOIN (SELECT reference, entry, granted_uc + paid_uc AS uc FROM postings) ON reference = holds.id
            WHERE payment IS NOT NULL GROUP BY tasks.id
            """
        ).fetchall()
        open_holds = db.execute("SELECT id FROM holds WHERE status = 'held' AND task_id IS NOT NULL").fetchall()
    problems = [f"hold {hold_id} is still open" for (hold_id,) in open_holds]
    for task_id, state, price, charged, attempts, holds, held, captures, captured, released in rows:
        due = (charged or 0) if state in ("TASK_STATE_COMPLETED", "TASK_STATE_CANCELED") else 0
        was_held_once = holds == 1 and held == price if attempts else holds <= 1
        if not was_held_once or captures != bool(due) or captured != due or captured + released != held:
            problems.append(f"task {task_id} is {state}: held {held}, captured {captured}, released {released}")
    return problems
