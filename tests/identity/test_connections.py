from types import SimpleNamespace

import pytest

from posthouse.actors.identity.access.addresses import AddressAccess
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.authenticator import Authenticator
from tests.support.a2a import RpcError
from tests.support.accounts import ok, refused, with_key
from tests.support.workspaces import add_member


@pytest.fixture
async def two(node, owner):
    """Alice has the agent `shop`, and Bob the agent `buyer`."""
    bob = await node.add_person("bob")
    shop, buyer = await node.add_agent(owner, "shop"), await node.add_agent(bob, "buyer")
    return SimpleNamespace(alice=with_key(node, owner), bob=with_key(node, bob), shop=shop, buyer=buyer)


async def sending(node, sender, recipient):
    try:
        await node.caller(sender, recipient).start()
    except RpcError as error:
        return error.status
    return 200


async def request(client, to):
    return f"/api/connections/{ok(await client.post('/api/connections', json={'to': to}), 201)['id']}"


async def test_an_accepted_connection_runs_one_way_at_its_rate(node, owner, two):
    path = await request(two.bob, " @Shop")
    refused(await two.bob.post("/api/connections", json={"to": "shop"}), 409)
    assert await sending(node, two.buyer, two.shop) == 403
    member, eve = with_key(node, await add_member(node, owner, "mem")), with_key(node, await node.add_person("eve"))
    for client, status in ((two.bob, 403), (member, 403), (eve, 404)):
        refused(await client.put(path, json={"status": "accepted"}), status)
    accepted = ok(await two.alice.put(path, json={"status": "accepted", "ratePerMin": 2}))
    assert ok(await two.alice.get("/api/connections")) == {"outgoing": [], "incoming": [accepted]}
    assert ok(await two.bob.get("/api/connections")) == {"outgoing": [accepted], "incoming": []}

    task = await node.caller(two.buyer, two.shop).start()
    assert [await sending(node, two.buyer, two.shop) for _ in range(2)] == [200, 429]
    assert [await sending(node, owner, two.shop) for _ in range(3)] == [200] * 3
    assert await sending(node, two.shop, two.buyer) == 403
    refused(await member.delete(path), 403)
    ok(await two.bob.delete(path), 204)
    assert await sending(node, two.buyer, two.shop) == 403
    await node.caller(two.buyer, two.shop).cancel(task)


async def test_a_declined_workspace_may_ask_again_and_a_blocked_one_may_not(node, two):
    await two.alice.put(await request(two.bob, "shop"), json={"status": "declined"})
    await two.alice.put(path := await request(two.bob, "shop"), json={"status": "blocked"})
    refused(await two.bob.delete(path), 403)
    refused(await two.bob.post("/api/connections", json={"to": "shop"}), 403)
    await two.alice.put("/api/addresses/shop/access", json={"access": "public"})
    assert await sending(node, two.buyer, two.shop) == 403
    ok(await two.alice.delete(path), 204)
    assert await sending(node, two.buyer, two.shop) == 200
    ok(await two.alice.post("/api/addresses/shop/blocks", json={"workspace": "Bob"}), 201)
    assert await sending(node, two.buyer, two.shop) == 403


async def test_a_request_needs_an_outside_address_that_takes_requests(node, owner, two):
    await node.add_agent(owner, "open", access="public")
    for to, status in {"open": 400, "buyer": 400, "alice": 403, "nobody": 404}.items():
        refused(await two.bob.post("/api/connections", json={"to": to}), status)


async def test_closing_or_replacing_an_address_ends_its_connections(node, owner, two):
    await two.alice.put(await request(two.bob, "shop"), json={"status": "accepted"})
    await two.alice.put("/api/addresses/shop/access", json={"access": "workspace"})
    assert await sending(node, two.buyer, two.shop) == 403
    await two.alice.delete("/api/addresses/shop")
    assert await sending(node, two.buyer, await node.add_agent(owner, "shop")) == 403
    assert ok(await two.bob.get("/api/connections"))["outgoing"] == []


async def test_a_person_is_mailed_and_decides_for_themselves(start_node, smtp):
    node = await start_node(smtp.settings)
    alice, bob = await node.add_person("alice"), await node.add_person("bob")
    vic = await add_member(node, alice, "vic", "viewer")
    browser = await node.sign_in(vic)
    ok(await browser.put("/api/addresses/vic/access", json={"access": "connections"}))
    asked = ok(await with_key(node, bob).post("/api/connections", json={"to": "vic", "note": "Hi\r\nBcc: x"}), 201)
    mail = await smtp.next(vic.email)
    assert mail.link == f"{node.url}/app/connections" and "> Hi\n> Bcc: x" in mail.text
    refused(await with_key(node, alice).put(f"/api/connections/{asked['id']}", json={"status": "accepted"}), 404)
    ok(await browser.put(f"/api/connections/{asked['id']}", json={"status": "accepted"}))
    assert await sending(node, bob, vic) == 200


async def test_repeated_calls_are_checked_without_a_read(node, owner, two):
    await two.alice.put(await request(two.bob, "shop"), json={"status": "accepted"})
    authenticator, book, access = (node.wiring.get(one) for one in (Authenticator, AddressBook, AddressAccess))

    async def statements():
        run = []
        node.db.connection.exec_trace = lambda cursor, sql, bindings: run.append(sql) or True
        for sender, handle in ((two.buyer, "shop"), (owner, "shop"), (two.shop, "alice")):
            access.check_new_task(await authenticator.identify(sender.token), book.find(handle))
        node.db.connection.exec_trace = None
        return run

    assert await statements()
    await node.system.settle()
    assert await statements() == []
