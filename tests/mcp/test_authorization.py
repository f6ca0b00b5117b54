"""The official client signs in by itself, as it does on a user's machine."""

import pytest
from mcp.client.oauth import BrowserAuth

from posthouse.providers.agents.echo import Echo
from tests.support.credits import ok
from tests.support.mcp import HANDSHAKE, STATELESS, model_of, plain_http
from tests.support.node import bearer
from tests.support.oauth import access_token, consent, onward, query_of
from tests.support.paid import Shop, receipt_of


@pytest.mark.parametrize(("mode", "revision"), [("auto", STATELESS), ("legacy", HANDSHAKE)])
async def test_from_a_bare_401_through_discovery_registration_and_consent_to_a_paid_agent(
    node, nursery, mode, revision
):
    shop = await Shop.open(node, price_uc=100, granted_uc=5000)
    await shop.connect(Echo())
    steps, asked = [], {}

    async def note(response):
        steps.append((response.request.method, response.request.url.path, response.status_code))

    async def be_the_browser(url):
        """The client's own loopback listener sends the browser on, and takes it back with the code."""
        authorization_url = onward(await node.http.get(url))
        asked.update(query_of(authorization_url))
        assert (await node.http.get(await consent(shop.browser, authorization_url, "buyer"))).is_success

    async def open_url(url):
        nursery.start_soon(be_the_browser, url)

    hooks = {"response": [note]}
    auth = BrowserAuth("Test", open_url=open_url, http_client_factory=lambda: plain_http(event_hooks=hooks))
    async with model_of(node, mode=mode, auth=auth, event_hooks=hooks) as model:
        assert model.client.protocol_version == revision
        assert steps[:6] == [
            ("POST", "/mcp", 401),
            ("GET", "/.well-known/oauth-protected-resource/mcp", 200),
            ("GET", "/.well-known/oauth-authorization-server", 200),
            ("POST", "/oauth/register", 201),
            ("POST", "/oauth/token", 200),
            ("POST", "/mcp", 200),
        ]
        assert (asked["resource"], asked["code_challenge_method"]) == (f"{node.url}/mcp", "S256")

        (seller,) = (await model.call("find_agents", q="seller"))["agents"]
        order = {"to": seller["handle"], "text": "work", "budgetUc": seller["priceUc"], "idempotencyKey": "k"}
        task = await model.call("send_task", **order)
        assert (task["sender"], task["state"], task["output"]) == ("buyer", "TASK_STATE_COMPLETED", "work")
        assert receipt_of(task) == (100, 100)
        assert await model.call("send_task", **order) == task
        assert await shop.books() == [4900, 0, 100]
        assert (await model.call("get_balance"))["availableUc"] == "4900"


async def test_a_token_opens_only_its_own_audience(node, owner):
    await node.add_agent(owner, "bot")
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_balance"}}
    for agent in ("bot", None):
        for_api, for_mcp = [bearer(await access_token(node, owner, agent, path)) for path in ("", "/mcp")]
        ok(await node.http.get("/v1/balance", headers=for_api))
        assert not ok(await node.http.post("/mcp", json=call, headers=for_mcp))["result"]["isError"]

        refused = await node.http.post("/mcp", json=call, headers=for_api)
        assert refused.status_code == 401
        assert "resource_metadata" in refused.headers["WWW-Authenticate"]
        assert (await node.http.get("/v1/balance", headers=for_mcp)).status_code == 401
