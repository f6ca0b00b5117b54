from urllib.parse import parse_qs, urlsplit

import pytest
import trio

from posthouse.actors.identity.settings import Accounts
from tests.support.accounts import application, ok, refused, with_key
from tests.support.node import bearer, eventually
from tests.support.workspaces import add_member

# From RFC 7636, appendix B.
VERIFIER, CHALLENGE = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk", "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"


async def test_a_person_makes_workspaces_up_to_the_limit_and_picks_one_by_header(start_node):
    node = await start_node(Accounts(max_workspaces=2))
    browser = await node.sign_in(await node.add_person("alice"))
    refused(await browser.post("/api/workspaces", json={"slug": "Alice"}), 409)
    assert "slug" in refused(await browser.post("/api/workspaces", json={"name": "郵便"}), 400)
    assert ok(await browser.post("/api/workspaces", json={"name": " Café & Co "}), 201)["slug"] == "cafe-co"
    assert "--max-workspaces" in refused(await browser.post("/api/workspaces", json={"name": "third"}), 403)
    ok(await browser.put("/api/workspace", json={"name": "郵便"}, headers={"Lagrange-Workspace": "Cafe-Co"}))
    assert [one["name"] for one in ok(await browser.get("/api/workspaces"))["workspaces"]] == ["alice", "郵便"]


async def test_a_workspace_always_has_an_owner(node, owner):
    bob, browser = await add_member(node, owner, "bob", "admin"), await node.sign_in(owner)
    bobs, alice_path = await node.sign_in(bob), f"/api/workspace/members/{owner.id}"
    refused(await browser.put(alice_path, json={"role": "admin"}), 409)
    refused(await browser.delete(alice_path), 409)
    refused(await bobs.delete(alice_path), 403)
    refused(await bobs.put(f"/api/workspace/members/{bob.id}", json={"role": "owner"}), 403)
    refused(await (await node.sign_in(await node.add_person("eve"))).delete(alice_path), 404)
    ok(await browser.put(f"/api/workspace/members/{bob.id}", json={"role": "owner"}), 204)
    ok(await browser.delete(alice_path), 204)
    assert ok(await browser.get("/api/me"))["workspace"] is None
    assert [user["handle"] for user in ok(await bobs.get("/api/users"))["users"]] == ["bob"]


async def test_one_of_two_people_wins_an_invitation(node, owner):
    token = ok(await (await node.sign_in(owner)).post("/api/invites", json={"role": "admin"}), 201)["token"]
    browsers, statuses = [await node.sign_in(await node.add_person(handle)) for handle in ("bob", "cy")], []

    async def accept(browser):
        statuses.append((await browser.post(f"/api/invites/{token}/accept")).status_code)

    async with trio.open_nursery() as nursery:
        for browser in browsers:
            nursery.start_soon(accept, browser)
    assert sorted(statuses) == [200, 410]


async def test_an_invitation_dies_when_withdrawn_when_old_and_with_its_makers_right(node, owner):
    bob, browser = await add_member(node, owner, "bob", "admin"), await node.sign_in(owner)
    bobs, outsider = await node.sign_in(bob), await node.sign_in(await node.add_person("eve"))
    refused(await bobs.post("/api/invites", json={"role": "owner"}), 403)
    refused(await with_key(node, owner).post("/api/invites", json={}), 403)
    withdrawn, old, kept = [ok(await one.post("/api/invites", json={}), 201) for one in (browser, browser, bobs)]
    refused(await outsider.delete(f"/api/workspace/invites/{withdrawn['invite']['id']}"), 404)
    ok(await browser.delete(f"/api/workspace/invites/{withdrawn['invite']['id']}"), 204)
    ok(await browser.put(f"/api/workspace/members/{bob.id}", json={"role": "member"}), 204)
    for dead in (withdrawn, kept):
        refused(await outsider.post(f"/api/invites/{dead['token']}/accept"), 410)
    assert "already a member" in refused(await bobs.post(f"/api/invites/{old['token']}/accept"), 409)
    node.clock.skip(7 * 24 * 3600)
    refused(await node.http.post("/api/signup", json=application("late", invite=old["token"])), 410)


async def test_a_key_is_capped_by_its_persons_role_and_dies_with_their_membership(node, owner):
    bob, browser = await add_member(node, owner, "bob", "admin"), await node.sign_in(owner)
    bobs, script = await node.sign_in(bob), with_key(node, bob)
    refused(await bobs.post("/api/keys", json={"role": "owner"}), 403)
    refused(await script.post("/api/keys", json={}), 403)
    reader = node.client(headers=bearer(ok(await bobs.post("/api/keys", json={"role": "viewer"}), 201)["key"]))
    refused(await reader.put("/api/addresses/bob/access", json={"access": "public"}), 403)
    for role, expected in (("member", ["member", "viewer"]), ("owner", ["admin", "viewer"])):
        await browser.put(f"/api/workspace/members/{bob.id}", json={"role": role})
        assert [ok(await key.get("/api/me"))["workspace"]["role"] for key in (script, reader)] == expected
    refused(await browser.delete(f"/api/keys/{ok(await bobs.get('/api/keys'))['keys'][0]['id']}"), 404)
    await browser.delete(f"/api/workspace/members/{bob.id}")
    await add_member(node, owner, bob)
    refused(await script.get("/api/me"), 401)


async def test_last_use_costs_one_write_a_minute(node, owner):
    browser, script = await node.sign_in(owner), with_key(node, owner)

    async def last_used():
        await node.system.settle()
        return ok(await browser.get("/api/keys"))["keys"][0]["lastUsed"]

    assert await last_used() is None
    for _ in range(10):
        ok(await script.get("/api/me"))
    first = await eventually(last_used)
    assert node.system.statistics().kinds["credential-uses"].handled == 1
    node.clock.skip(61)
    await script.get("/api/me")
    assert await last_used() > first


@pytest.mark.parametrize("redirect_uri", ["http://127.0.0.1:49152/callback", None])
async def test_a_login_code_buys_one_key_for_whoever_has_the_verifier(node, owner, redirect_uri):
    approval = {"challenge": CHALLENGE, "redirectUri": redirect_uri, "state": "a&b", "role": "member"}
    refused(await with_key(node, owner).post("/api/cli/authorize", json=approval), 403)
    approved = ok(await (await node.sign_in(owner)).post("/api/cli/authorize", json=approval))
    if redirect_uri:
        assert parse_qs(urlsplit(approved["redirect"]).query) == {"code": [approved["code"]], "state": ["a&b"]}
    trade = {"code": approved["code"], "verifier": VERIFIER}
    refused(await node.http.post("/api/cli/token", json=trade | {"verifier": "x" * 43}), 403)
    key = ok(await node.http.post("/api/cli/token", json=trade))
    assert ok(await node.http.get("/api/me", headers=bearer(key["key"])))["workspace"]["role"] == "member"
    refused(await node.http.post("/api/cli/token", json=trade), 410)


async def test_a_login_code_goes_only_to_loopback(node, owner):
    browser = await node.sign_in(owner)
    for uri in ("https://a.example/", "http://127.0.0.1.a.example/", "http://localhost:1@a.example", "javascript:1"):
        refused(await browser.post("/api/cli/authorize", json={"challenge": CHALLENGE, "redirectUri": uri}), 400)
