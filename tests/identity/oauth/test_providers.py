import re
import socket

import jwt
import pytest
from msgspec.structs import replace

from posthouse.actors.identity.settings import Accounts, Signup
from posthouse.providers import identity_calls
from posthouse.routes.identity.oauth.exchanges import OAuthSettings
from tests.support.accounts import ok
from tests.support.identity_providers import AgentIdService, ClerkService, private_key
from tests.support.node import bearer
from tests.support.oauth import AGENT, error_of, onward, query_of, status_of
from tests.support.receiver import LOOPBACK

DAY_S = 24 * 3600
SHARED_SECRET = jwt.Key.load("s" * 32, "HS256")


@pytest.fixture
async def clerk(nursery):
    return ClerkService(nursery)


@pytest.fixture
async def agentid(nursery):
    return AgentIdService(nursery)


@pytest.fixture
async def node(start_node, clerk, agentid):
    clerk.node = agentid.node = await start_node(LOOPBACK, OAuthSettings(1000), clerk.settings, agentid.settings)
    return clerk.node


async def link(clerk, browser):
    clerk.add_human("user_1", "someone-else@example.com")
    ok(await browser.post("/oauth/clerk/link", json={"token": clerk.session("user_1")}), 204)


async def to_agentid(client):
    """The agent's browser, and the callback that AgentID sends it to."""
    browser = client.node.client()
    url = onward(await browser.post("/oauth/select", data={"request": await client.ticket()}))
    return browser, onward(await browser.get(url))


async def sign_in(client):
    browser, callback = await to_agentid(client)
    return await browser.get(callback)


async def bind(browser, refusal, agent="helper"):
    assert refusal.status_code == 403, refusal.text
    url = re.search(r"http://[^\s\"]+/bind\?ticket=[\w-]+", refusal.text)[0]
    assert "Is this agent yours?" in (await browser.get(url)).text
    return await browser.post("/oauth/agentid/bind", data=query_of(url) | {"agent": agent})


async def overview(clerk, user_id="user_9"):
    return await clerk.node.http.get("/v1/owner/overview", headers=bearer(clerk.session(user_id)))


async def test_the_report_says_whether_they_are_on(start_node, node):
    for each, is_on in ((node, True), (await start_node(), False)):
        report = ok(await each.http.get("/v1/integrations"))
        found = {one["id"]: one for one in report["integrations"]}
        for name, setting in (("clerk", "--clerk-issuer"), ("agentid", "--agentid-client-id")):
            assert (found[name]["configured"], setting in found[name]["detail"]) == (is_on, not is_on)


async def test_a_linked_clerk_user_is_the_person(node, clerk, browser, client, helper):
    await link(clerk, browser)
    app = node.client(headers=bearer(clerk.session("user_1")))
    ok(await app.patch(f"/v1/owner/agents/{helper.id}/caps", json={"dailyUc": "5"}))
    shop = {"name": "Shop", "domain": "shop.example"}
    ok(await app.post("/v1/merchants", json=shop, headers={"Idempotency-Key": "one"}), 201)
    assert await status_of(node, await client.tokens(app)) == 200
    assert clerk.calls("/v1/users") == 2
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    assert ok(await app.post("/mcp", json=listing, headers={"Accept": "application/json, text/event-stream"}))["result"]

    (identity,) = ok(await browser.get("/api/me"))["identities"]
    ok(await browser.delete(f"/api/me/identities/{identity['id']}"), 204)
    ok(await app.get("/v1/me"), 403)


async def test_a_clerk_users_email_makes_them_nobody_who_is_here(start_node, clerk, node, owner):
    clerk.add_human("user_1", "alice@example.com")
    clerk.add_human("user_2", "new@example.com")
    clerk.add_human("user_3", "unproven@example.com")
    clerk.users["user_3"]["email_addresses"][0]["verification"] = None
    assert [await status_of(node, clerk.session(user)) for user in clerk.users] == [403, 403, 403]

    clerk.node = node = await start_node(LOOPBACK, clerk.settings, Accounts(Signup.OPEN))
    await node.add_person("alice")
    assert [await status_of(node, clerk.session(user)) for user in clerk.users] == [403, 200, 403]


async def test_only_a_live_session_of_the_pinned_clerk_counts(node, clerk, browser):
    await link(clerk, browser)
    for wrong in (
        *({"iss": "https://other.example"}, {"azp": "https://other.example"}, {"azp": None}),
        *({"exp": 1}, {"exp": None}, {"nbf": 2**40}, {"sid": None}, {"sts": "pending"}, {"act": {"sub": "user_0"}}),
        *({"key": private_key("RS256", "second")}, {"key": SHARED_SECRET}, {"key": private_key("ES256", "first")}),
        {"sub": "user_deleted"},
    ):
        assert await status_of(node, clerk.session("user_1", **wrong)) == 401, wrong
    assert await status_of(node, clerk.session("user_1")) == 200
    assert await status_of(node, clerk.session("user_1", aud="convex")) == 200
    clerk.users["user_1"]["banned"] = True
    assert await status_of(node, clerk.session("user_1")) == 401


async def test_a_new_key_is_fetched_but_not_for_every_token(node, clerk, browser):
    await link(clerk, browser)
    retired, clerk.kid = clerk.session("user_1"), "second"
    assert [await status_of(node, clerk.session("user_1")) for _ in range(3)] == [401] * 3
    node.clock.skip(11)
    assert (await status_of(node, clerk.session("user_1")), await status_of(node, retired)) == (200, 401)
    assert clerk.calls("jwks") == 2


async def test_an_agent_signs_in_with_agentid_once_its_owner_binds_it(node, agentid, browser, client, helper):
    assert await status_of(node, agentid.id_token()) == 401
    assert (await bind(browser, await sign_in(client))).status_code == 200
    answer = query_of(onward(await sign_in(client)))
    tokens = ok(await client.exchange(answer["code"]))
    assert (answer["iss"], tokens["scope"]) == (node.url, AGENT)
    for token in (tokens["access_token"], agentid.id_token()):
        assert ok(await node.http.get("/v1/me", headers=bearer(token)))["agentId"] == helper.id

    for wrong in (
        *({"aud": "another-client"}, {"iss": "https://other.example"}, {"exp": 1}, {"actor_type": "human"}),
        *({"key": SHARED_SECRET}, {"key": private_key("ES256", "second")}, {"owner_sub": "thief"}),
    ):
        assert await status_of(node, agentid.id_token(**wrong)) == 401, wrong

    direct = agentid.id_token()
    assert await status_of(node, direct) == 200
    ok(await node.http.post("/mcp", json={}, headers=bearer(direct)), 401)
    ok(await browser.delete("/api/addresses/helper/agentid"), 204)
    assert (await status_of(node, direct), error_of(await client.refresh(tokens))) == (401, "invalid_grant")


async def test_an_agentid_owner_is_one_person_for_good(node, agentid, browser, client):
    await bind(browser, await sign_in(client))
    await node.add_agent(bob := await node.add_person("bob"), "bobs")
    agentid.agent["sub"] = "second robot"
    refusal, bobs_browser = await sign_in(client), await node.sign_in(bob)
    assert "someone else" in ok(await bind(bobs_browser, refusal, "bobs"), 403)["error_description"]
    ok(await bind(bobs_browser, refusal, "helper"), 404)
    ok(await bind(browser, refusal, "helper"), 409)
    agentid.agent |= {"sub": "robot", "owner_sub": "buyer"}
    assert "another owner" in ok(await sign_in(client), 401)["error_description"]


async def test_a_sign_in_must_end_as_it_began(node, agentid, browser, client):
    await bind(browser, await sign_in(client))
    agents_browser, callback = await to_agentid(client)
    ok(await node.http.get(callback), 403)
    ok(await agents_browser.get(callback.replace("iss=http", "iss=https")), 401)
    ok(await agents_browser.get(callback.replace("state=", "state=AAAA")), 410)
    onward(await agents_browser.get(callback))
    ok(await agents_browser.get(callback), 401)
    for agentid.id_claims in ({"nonce": "another"}, {"sub": "another"}, {"aud": "another"}):
        ok(await sign_in(client), 401)
    agentid.id_claims, agentid.agent = {}, {"sub": "robot"}
    assert "no owner" in ok(await sign_in(client), 401)["error_description"]
    agentid.agent = None
    assert query_of(onward(await sign_in(client)))["error"] == "access_denied"


async def test_a_social_session_sees_its_own_overview_and_controls_nothing(node, clerk, agentid, browser, helper):
    clerk.add_agent("user_9", agentid)
    await bind(browser, await overview(clerk))
    app = node.client(headers=bearer(clerk.session("user_9")))
    before = clerk.calls("/v1/users")
    for _ in range(2):
        assert [each["agentId"] for each in ok(await app.get("/v1/owner/overview"))["agents"]] == [helper.id]
    assert (clerk.calls("/v1/users") - before, agentid.calls("userinfo")) == (2, 1)
    for route in (f"PATCH /v1/owner/agents/{helper.id}/caps", "POST /v1/vouchers", "POST /oauth/owner/consent"):
        ok(await app.request(*route.split(), json={}), 401)
    ok(await app.post("/mcp", json={}), 401)
    ok(await browser.post("/oauth/clerk/link", json={"token": clerk.session("user_9")}), 403)

    clerk.users["user_9"]["external_accounts"][0]["verification"]["status"] = "expired"
    ok(await app.get("/v1/owner/overview"), 401)


async def test_a_social_identity_lapses_after_a_day_and_is_renewed(node, clerk, agentid, browser):
    async def renew():
        started = ok(await node.http.post("/oauth/social/connect", headers=bearer(clerk.session("user_9"))))
        return await node.http.get(onward(await node.http.get(started["authorizationUrl"])))

    clerk.add_agent("user_9", agentid)
    await bind(browser, await overview(clerk))
    node.clock.skip(DAY_S - 60)
    await node.restart()
    ok(await overview(clerk))
    node.clock.skip(61)
    assert "/oauth/social/connect" in ok(await overview(clerk), 401)["message"]

    agentid.agent["sub"] = "another robot"
    ok(await renew(), 403)
    agentid.agent["sub"] = "robot"
    assert "Renewed" in (await renew()).text
    ok(await overview(clerk))
    clerk.users["user_9"]["external_accounts"][0]["id"] = "eac_relinked"
    ok(await overview(clerk), 401)


def answering(body, status=200):
    return lambda visit: visit.reply(body, status)


async def stalling(visit):
    await visit.read()
    await visit.hung_up()


async def test_a_failing_provider_is_a_503_that_names_it(node, clerk, agentid, browser, client, monkeypatch):
    async def through_agentid():
        response = await browser.post("/oauth/select", data={"request": await client.ticket()})
        return await browser.get(onward(await browser.get(onward(response)))) if response.is_redirect else response

    clerk.add_agent("user_9", agentid)
    nonsense = (b"<html>", b"[1]", b'{"keys": [{"kty": "RSA", "n": 5}], "sub": 5}')
    for provider, name, call, paths in (
        (agentid, "AgentID", through_agentid, ("configuration", "jwks.json", "token", "userinfo")),
        (clerk, "Clerk", lambda: overview(clerk), ("jwks.json", "user_9", "oauth_agentid")),
    ):
        for path in paths:
            for fault in (answering(b"", 500), answering(b"{}", 429), *map(answering, nonsense), stalling):
                provider.faults = {path: fault}
                with monkeypatch.context() as patch:
                    patch.setattr(identity_calls, "TIMEOUT_S", 0.2 if fault is stalling else 10)
                    response = await call()
                assert (response.status_code, name in response.text) == (503, True), (path, response.text)
                node.clock.skip(11)
        provider.faults = {}
    await bind(browser, await overview(clerk))
    ok(await overview(clerk))


async def test_a_provider_that_is_down_is_a_503(start_node, clerk, agentid):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = clerk.url = agentid.url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        settings = replace(clerk.settings, clerk_issuer=url), replace(agentid.settings, agentid_issuer=url)
        clerk.node = agentid.node = node = await start_node(LOOPBACK, *settings)
        assert [await status_of(node, token) for token in (clerk.session("user_1"), agentid.id_token())] == [503, 503]
