"""A commit drops the cached rows that it changed: all of them, and no others."""

import random
from collections import Counter
from contextlib import ExitStack, suppress

import pytest

from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.authenticator import Authenticator
from posthouse.actors.ledger.merchants.catalog import Catalog
from posthouse.actors.notifications.webhooks.publisher import Publisher
from posthouse.storage.cache import Cache
from posthouse.wire.errors import Refusal
from posthouse.wire.notifications.webhooks import EventType
from tests.support.credits import Market
from tests.support.oauth import access_token
from tests.support.receiver import LOOPBACK
from tests.support.workspaces import add_member


async def test_a_login_costs_the_same_reads_however_many_credentials_hold_streams(node, owner, monkeypatch):
    authenticator, rows, reads = node.wiring.get(Authenticator), node.db.rows, []
    monkeypatch.setattr(node.db, "rows", lambda sql, *parameters: reads.append(sql) or rows(sql, *parameters))

    async def reads_of_a_login():
        await node.system.settle()
        reads.clear()
        await node.sign_in(owner)
        return [sql for sql in reads if "letters" not in sql]  # Timers are polled all the time.

    alone = await reads_of_a_login()
    agents = [await node.add_agent(owner, f"bot-{number}") for number in range(40)]
    callers = [await authenticator.identify(holder.token) for holder in (owner, *agents)]
    with ExitStack() as streams:
        scopes = [streams.enter_context(authenticator.while_valid(caller)) for caller in callers]
        assert 0 < len(await reads_of_a_login()) <= len(alone)
        assert not any(scope.cancel_called for scope in scopes)


class RandomChanges:
    """Requests by random people about random things. Many are refused, which is as good a test."""

    HANDLES = ("buyer", "one", "two")

    async def start(self, node, seed):
        self.node, self.random, self.market = node, random.Random(seed), await Market.open(node)
        market = self.market
        self.people = [market.alice, market.sam, await add_member(node, market.alice, "bob", "admin")]
        self.browsers = [await node.sign_in(person) for person in self.people]
        self.tokens = [holder.token for holder in (*self.people, market.agent)] + [market.key]
        self.tokens += [browser.cookies["a2a_session"] for browser in self.browsers]
        self.tokens += [await access_token(node, market.alice, agent) for agent in (None, "buyer")]
        return self

    def ids(self, table):
        return [row_id for (row_id,) in self.node.db.rows(f"SELECT id FROM {table} ORDER BY rowid")]

    def pick(self, table):
        return self.random.choice(self.ids(table)[-4:] or ["none"])

    def a_token_id(self, handle):
        sql = "SELECT c.id FROM credentials c JOIN addresses a ON a.id = address_id WHERE handle = ? ORDER BY c.rowid"
        return self.node.db.value(sql, handle)

    async def make_one(self):
        """Returns the kind of change, if it was made."""
        choice, pick, market = self.random.choice, self.pick, self.market
        handle, person, flag = choice(self.HANDLES), choice(self.people), choice([True, False])
        address, offers, role = (
            f"/api/addresses/{handle}",
            f"{market.path}/offers",
            choice(["viewer", "member", "admin"]),
        )
        by_people = {
            "create": ("POST", "/api/addresses", {"handle": handle, "access": "connections"}),
            "delete": ("DELETE", f"/api/addresses/{choice(self.HANDLES[1:])}", None),
            "edit": ("PATCH", address, {"access": choice(["public", "connections", "connections", "workspace"])}),
            "hand over": ("PUT", f"{address}/owner", {"owner": person.handle}),
            "issue": ("POST", f"{address}/tokens", {}),
            "revoke": ("DELETE", f"{address}/tokens/{self.a_token_id(handle)}", None),
            "connect": ("POST", "/api/connections", {"to": handle}),
            "decide": ("PUT", f"/api/connections/{pick('connections')}", {"status": choice(["accepted", "blocked"])}),
            "disconnect": ("DELETE", f"/api/connections/{pick('connections')}", None),
            "role": ("PUT", f"/api/workspace/members/{person.id}", {"role": role}),
            "remove": ("DELETE", f"/api/workspace/members/{person.id}", None),
            "rename": ("PUT", "/api/workspace", {"name": handle}),
            "price": ("PUT", f"{address}/price", {"priceUc": str(self.random.randrange(1, 99))}),
            "unprice": ("DELETE", f"{address}/price", None),
            "publish": ("POST", offers, {"name": handle, "priceUc": "5"}),
            "revise": ("PATCH", f"{offers}/{pick('offers')}", {"active": flag}),
            "withdraw": ("DELETE", f"{offers}/{pick('offers')}", None),
            "hook": ("POST", "/api/webhooks", {"url": f"{self.node.url}/nowhere"}),
            "rehook": ("PUT", f"/api/webhooks/{pick('webhooks')}", {"enabled": flag}),
            "unhook": ("DELETE", f"/api/webhooks/{pick('webhooks')}", None),
        }
        by_operator = {
            "join": ("POST", "/people/join", {"person": person.handle, "workspace": "alice", "role": role}),
            "amend": ("POST", "/people/amend", {"person": person.handle, "operator": flag}),
            "suspend": ("POST", "/addresses/suspension", {"handle": handle, "suspended": choice([flag, False])}),
            "quota": ("POST", "/workspaces/quotas", {"workspace": "alice", "quotas": {"maxMembers": choice([8, 9])}}),
            "suspend merchant": ("POST", f"/merchants/{market.merchant_id}/suspension", {"suspended": flag}),
            "rotate": ("POST", "/signing-keys", {}),
        }
        kind, (method, path, body) = choice([*by_people.items(), *by_operator.items()])
        for client in [market.operator] if kind in by_operator else self.random.sample(self.browsers, 3):
            key = {"Idempotency-Key": f"{self.random.getrandbits(64):016x}"}
            response = await client.request(method, path, json=body, headers=key)
            assert response.status_code < 500, response.text
            if response.is_success:
                self.tokens += [response.json()["token"]] if kind in ("create", "issue") else []
                return kind
        return None

    def fill_caches(self):
        book, catalog, publisher = map(self.node.wiring.get, (AddressBook, Catalog, Publisher))
        workspace_ids = self.ids("workspaces")
        for address_id in self.ids("addresses"):
            book.workspaces_of(book.get(address_id))
            catalog.price_of(address_id)
            for workspace_id in workspace_ids:
                book.connection(book.workspace(workspace_id).id, address_id)
        publisher.subscribers(next(iter(EventType)), *workspace_ids)
        for look_up, keys in ((book.find, self.HANDLES), (catalog.on_sale, self.ids("offers"))):
            for key in keys:
                with suppress(Refusal):
                    look_up(key)


async def callers_by(authenticator, tokens):
    callers = []
    for token in tokens:
        for workspace in ("", "alice"):
            try:
                callers.append(await authenticator.identify(token, workspace))
            except Refusal as refusal:
                callers.append(str(refusal))
    return callers


@pytest.mark.parametrize("seed", [1, 2])
async def test_the_caches_agree_with_the_store_after_every_change(start_node, monkeypatch, seed):
    caches, build = [], Cache.__init__
    with monkeypatch.context() as patch:
        patch.setattr(
            Cache, "__init__", lambda cache, *args, **named: caches.append(cache) or build(cache, *args, **named)
        )
        node = await start_node(LOOPBACK)
    changes, made = await RandomChanges().start(node, seed), Counter()
    authenticator = node.wiring.get(Authenticator)
    for _ in range(150):
        changes.fill_caches()
        made[kind := await changes.make_one()] += 1
        await node.system.settle()
        for cache in caches:
            if cache._load is not None:
                assert cache == {key: cache._load(key) for key in list(cache)}, kind
        fresh = node.wiring.bind(Authenticator)()
        assert await callers_by(authenticator, changes.tokens) == await callers_by(fresh, changes.tokens), kind
    assert len(made) > 20, made
