"""A credential, a role or ownership must still hold when the request takes effect, however long it was under way."""

import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
import trio

from posthouse.actors.identity.addresses import ChangeAddressOwner
from posthouse.actors.identity.authenticator import Authenticator
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.ledger.accounts.policy import SetCaps
from posthouse.actors.ledger.merchants.keys import IssueMerchantKey
from posthouse.actors.ledger.merchants.registration import HandOverMerchant
from tests.support.a2a import message
from tests.support.accounts import ok, with_key
from tests.support.credits import Market
from tests.support.node import PASSWORD, bearer
from tests.support.oauth import access_token
from tests.support.workspaces import add_member


@asynccontextmanager
async def slow_upload(node, client, path, body, **headers):
    """The block runs once the node has identified the caller, and before the body's last byte is sent."""
    upload, go_on, data = SimpleNamespace(), trio.Event(), json.dumps(body).encode()
    authenticator, identified = node.wiring.get(Authenticator), trio.Event()

    async def identify(*arguments):
        del authenticator.identify
        caller = await authenticator.identify(*arguments)
        identified.set()
        return caller

    async def chunks():
        yield data[:-1]
        await go_on.wait()
        yield data[-1:]

    async def post():
        sent = {"Content-Type": "application/json", "A2A-Version": "1.0"} | headers
        upload.response = await client.post(path, content=chunks(), headers=sent)

    authenticator.identify = identify
    async with trio.open_nursery() as nursery:
        nursery.start_soon(post)
        await identified.wait()
        yield upload
        go_on.set()


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def count(node, table):
    return node.db.value(f"SELECT count(*) FROM {table}")


async def test_a_key_that_is_revoked_during_an_upload_mints_no_token(node, owner):
    await node.add_agent(owner, "bot")
    async with slow_upload(node, with_key(node, owner), "/api/addresses/bot/tokens", {"label": "late"}) as upload:
        ok(await with_key(node, owner).post("/api/logout"), 204)
    assert "revoked" in ok(upload.response, 401)["error"]
    assert count(node, "credentials WHERE label = 'late'") == 0


async def test_a_member_who_is_demoted_during_an_upload_makes_no_agent(node, owner):
    bob, browser = await add_member(node, owner, "bob"), await node.sign_in(owner)
    async with slow_upload(node, with_key(node, bob), "/api/addresses", {"handle": "late"}) as upload:
        ok(await browser.put(f"/api/workspace/members/{bob.id}", json={"role": "viewer"}), 204)
    ok(upload.response, 401)
    assert count(node, "addresses WHERE handle = 'late'") == 0


async def test_a_session_that_ends_during_an_upload_makes_no_tenant(node, owner):
    browser = await node.sign_in(owner)
    async with slow_upload(node, browser, "/api/v1/tenants", {"name": "northwind"}) as upload:
        ok(await browser.post("/api/logout"), 204)
    assert ok(upload.response, 401)["error"] == "unauthorized"
    assert count(node, "addresses WHERE handle = 'northwind'") == 0


async def test_a_sender_that_is_deleted_during_an_upload_queues_no_task(node, owner):
    sender, _ = await node.add_agent(owner, "sender"), await node.add_agent(owner, "bot")
    async with slow_upload(node, with_key(node, sender), "/a/bot/rpc", rpc("SendMessage", message=message())) as upload:
        ok(await with_key(node, owner).delete("/api/addresses/sender"), 204)
    ok(upload.response, 401)
    assert count(node, "tasks") == 0


async def test_a_workspace_that_is_blocked_during_an_upload_queues_no_task(node, owner):
    await node.add_agent(owner, "bot", access="public")
    eve = with_key(node, await node.add_person("eve"))
    async with slow_upload(node, eve, "/a/bot/rpc", rpc("SendMessage", message=message())) as upload:
        assert (await with_key(node, owner).post("/api/addresses/bot/blocks", json={"workspace": "eve"})).is_success
    ok(upload.response, 403)
    assert count(node, "tasks") == 0


@pytest.mark.parametrize(
    ("path", "body"), [("/a/bot/rpc", rpc("ListTasks")), ("/mcp", rpc("tools/call", name="read_inbox"))]
)
async def test_a_key_that_is_revoked_during_an_upload_reads_nothing(node, owner, path, body):
    await node.add_agent(owner, "bot")
    async with slow_upload(node, with_key(node, owner), path, body) as upload:
        ok(await with_key(node, owner).post("/api/logout"), 204)
    ok(upload.response, 401)


async def test_a_token_that_expires_during_an_upload_makes_no_agent(node, owner):
    app = node.client(headers=bearer(await access_token(node, owner)))
    async with slow_upload(node, app, "/api/addresses", {"handle": "late"}) as upload:
        node.clock.skip(601)
    assert "expired" in ok(upload.response, 401)["error"]
    assert count(node, "addresses WHERE handle = 'late'") == 0


def overtake(node, monkeypatch, message_type, key, other_message):
    """Commits `other_message` after a route has made its checks, and before its own message reaches the actor."""
    ask = node.system.ask

    async def overtaken(asked_key, asked, *arguments):
        if isinstance(asked, message_type):
            await ask(key, other_message)
        return await ask(asked_key, asked, *arguments)

    monkeypatch.setattr(node.system, "ask", overtaken)


async def test_an_owner_whose_agent_is_handed_over_first_sets_no_cap(node, monkeypatch):
    market = await Market.open(node)
    await add_member(node, market.alice, "bob")
    alice = await node.wiring.get(Authenticator).identify(market.alice.token)
    overtake(node, monkeypatch, SetCaps, DIRECTORY, ChangeAddressOwner(alice, "buyer", "bob"))
    before = await market.balance()
    ok(await market.set_caps(dailyUc="7"), 404)
    assert await market.balance() == before


async def test_an_owner_whose_merchant_is_handed_over_first_gets_no_key(node, monkeypatch):
    market = await Market.open(node)
    overtake(node, monkeypatch, IssueMerchantKey, market.merchant_id, HandOverMerchant(market.alice.id))
    ok(await market.call(market.sam.token, f"{market.path}/api-keys", {"scopes": ["redemptions"]}), 404)
    assert count(node, "merchant_keys") == 1


async def test_requests_that_change_their_own_credential_succeed(node, owner):
    bob = await add_member(node, owner, "bob", "owner")
    browser = await node.sign_in(bob)
    await node.add_agent(bob, "bot")
    ok(await browser.put("/api/me/password", json={"currentPassword": PASSWORD, "password": "a new password"}), 204)
    ok(await browser.put(f"/api/workspace/members/{bob.id}", json={"role": "member"}), 204)
    assert ok(await browser.put("/api/addresses/bot/owner", json={"owner": "alice"}))["owner"] == "alice"
    ok(await browser.delete(f"/api/workspace/members/{bob.id}"), 204)
    invitation = ok(await (await node.sign_in(owner)).post("/api/invites", json={}), 201)
    ok(await browser.post(f"/api/invites/{invitation['token']}/accept"))
    ok(await browser.delete(f"/api/workspace/members/{bob.id}"), 204)
    ok(await browser.post("/api/workspaces", json={"name": "Bob's"}), 201)
    ok(await browser.post("/api/logout"), 204)


async def test_a_requests_credential_does_not_judge_the_next_request_on_its_connection(node, owner):
    login = json.dumps({"email": owner.email, "password": PASSWORD})
    async with await trio.open_tcp_stream("127.0.0.1", node.port) as stream:
        await stream.send_all(
            f"POST /api/logout HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {owner.token}\r\n\r\n"
            "POST /api/login HTTP/1.1\r\nHost: node\r\nContent-Type: application/json\r\nConnection: close\r\n"
            f"Content-Length: {len(login)}\r\n\r\n{login}".encode()
        )
        replies = b"".join([chunk async for chunk in stream])
    assert [reply[:3] for reply in replies.split(b"HTTP/1.1 ")[1:]] == [b"204", b"200"]
