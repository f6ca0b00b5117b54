"""A stranger who knows only an address's URL, with Authlib and the official A2A client, over https."""

import asyncio
import socket
import ssl
from functools import partial

import httpx
import pytest
import trio
import trustme
from a2a.client import ClientConfig, create_client
from a2a.client.errors import A2AClientError
from a2a.helpers import get_artifact_text, new_text_message
from a2a.types import Role, SendMessageRequest, TaskState
from authlib.integrations.base_client import OAuthError
from authlib.integrations.httpx_client import AsyncOAuth2Client
from authlib.oauth2.rfc8414 import AuthorizationServerMetadata, get_well_known_url
from authlib.oauth2.rfc8628 import DEVICE_CODE_GRANT_TYPE
from werkzeug.datastructures import WWWAuthenticate

from posthouse.wire.settings import Site
from tests.support.a2a import Caller, RpcError, message
from tests.support.credits import ok
from tests.support.hosted import Puller
from tests.support.node import PASSWORD, Agent, bearer, eventually
from tests.support.receiver import LOOPBACK, start_receiver

DOMAIN = "agents.test"


class Host:
    """A node on https, with the browser of the person `alice`."""

    def __init__(self, node, tls):
        self.node, self.tls = node, tls
        self.url = node.wiring.get(Site).public_url
        self.browser = self.client()

    def client(self, token=None):
        return self.node.client(base_url=self.url, verify=self.tls, headers=bearer(token))

    async def add_tenant(self):
        """Returns its URL, the agent, and the agent's hands."""
        tenant = ok(await self.browser.post("/api/v1/tenants", json={"name": "northwind"}))
        url, agent = tenant["public_url"], Agent(tenant["id"], tenant["tenant"], tenant["owner_token"])
        return url, agent, Puller(self.node, agent, url, verify=self.tls)

    async def approve(self, user_code):
        async def questions():
            return ok(await self.browser.get("/api/inbox"))["tasks"]

        (question,) = await eventually(questions)
        path = f"/api/tasks/{question['id']}"
        assert user_code in (await self.browser.get(path)).text
        ok(await self.browser.post(f"{path}/answer", json={"decision": "approve"}))
        await self.node.system.settle()


@pytest.fixture(params=["", DOMAIN], ids=["path", "subdomain"])
async def host(request, start_node, tmp_path, monkeypatch):
    def resolve(name, *arguments, real=socket.getaddrinfo, **options):
        """Stands in for the wildcard DNS record."""
        is_hosted = (name.decode() if isinstance(name, bytes) else name or "").endswith(f".{DOMAIN}")
        return real("127.0.0.1" if is_hosted else name, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    authority, tls, pem = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), tmp_path / "node.pem"
    authority.issue_cert("127.0.0.1", f"*.{DOMAIN}").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(tls)
    host = Host(await start_node(Site(tls_cert=str(pem), address_domain=request.param), LOOPBACK), tls)
    owner = await host.node.add_person("alice")
    ok(await host.browser.post("/api/login", json={"email": owner.email, "password": PASSWORD}))
    return host


async def discover(host, url):
    """From the 401 to the endpoints of the device flow, which the card must name too."""
    http, call = host.client(), {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message()}}
    refused = await http.post(url, json=call)
    assert refused.status_code == 401
    resource = ok(await http.get(WWWAuthenticate.from_header(refused.headers["WWW-Authenticate"])["resource_metadata"]))
    assert resource["resource"] == url
    (issuer,) = resource["authorization_servers"]
    server = AuthorizationServerMetadata(ok(await http.get(get_well_known_url(issuer, external=True))))
    assert server["issuer"] == issuer

    card = ok(await http.get(f"{url}/.well-known/agent-card.json"))
    flow = card["securitySchemes"]["pairing"]["oauth2SecurityScheme"]["flows"]["deviceCode"]
    endpoints = server["device_authorization_endpoint"], server["token_endpoint"]
    assert (flow["deviceAuthorizationUrl"], flow["tokenUrl"]) == endpoints
    return endpoints


async def pair(host, url):
    device_endpoint, token_endpoint = await discover(host, url)
    async with AsyncOAuth2Client("Scout", verify=host.tls, trust_env=False) as oauth:
        asked = ok(await oauth.post(device_endpoint, data={"client_id": oauth.client_id}, auth=None))
        poll = partial(
            oauth.fetch_token, token_endpoint, grant_type=DEVICE_CODE_GRANT_TYPE, device_code=asked["device_code"]
        )
        with pytest.raises(OAuthError, match="authorization_pending"):
            await poll()
        await host.approve(asked["user_code"])
        host.node.clock.skip(asked["interval"])
        return (await poll())["access_token"]


async def stream_officially(host, url, token, events):
    """Appends each event as it arrives. The official client needs asyncio, and so a thread."""

    async def stream():
        async with httpx.AsyncClient(headers=bearer(token), verify=host.tls, timeout=30, trust_env=False) as http:
            client = await create_client(url, ClientConfig(streaming=True, httpx_client=http))
            question = new_text_message("When does order 7 ship?", role=Role.ROLE_USER)
            async for event in client.send_message(SendMessageRequest(message=question)):
                events.append(event)

    await trio.to_thread.run_sync(asyncio.run, stream(), abandon_on_cancel=True)


def text_in(events):
    return "".join(get_artifact_text(event.artifact_update.artifact, "") for event in events)


async def test_a_stranger_pairs_and_streams_from_a_woken_agent_until_revoked(host, nursery):
    url, _, puller = await host.add_tenant()
    assert (DOMAIN in url) == bool(host.node.wiring.get(Site).address_domain)
    receiver, events = await start_receiver(nursery), []
    await puller.set_wake(receiver.url)
    token = await pair(host, url)
    assert not receiver.requests

    async with trio.open_nursery() as stranger:
        stranger.start_soon(stream_officially, host, url, token, events)
        (wake,) = await receiver.wait(1)
        (item,) = ok(await puller.http.get(wake.json["inbox"]))["tasks"]
        assert (item["id"], item["from"]) == (wake.json["taskId"], "peer:scout")
        assert item["message"]["parts"] == [{"text": "When does order 7 ship?"}]
        await puller.take(item)
        await puller.reply(item, "On ", state="working", artifact=True)
        await eventually(lambda: text_in(events) == "On ")
        await puller.reply(item, "Monday.", artifact=True, append=True)
    assert (text_in(events), events[-1].status_update.status.state) == ("On Monday.", TaskState.TASK_STATE_COMPLETED)
    assert (await host.client(token).get(f"{url}/owner/inbox")).status_code == 401

    ok(await host.browser.delete("/api/addresses/northwind/peers/scout"))
    with pytest.raises(A2AClientError, match="401"):
        await stream_officially(host, url, token, [])
    assert (await host.client(token).get(f"{url}/tasks/{item['id']}")).status_code == 401


async def test_a_deleted_addresss_successor_inherits_nothing(host, nursery):
    url, first, puller = await host.add_tenant()
    receiver, peer = await start_receiver(nursery), Caller(host.client(await pair(host, url)), url)
    await puller.set_wake(receiver.url)
    task = await peer.start("for the first owner")
    await receiver.wait(1)
    ok(await host.node.operator().post("/credits/grant", json={"handle": "northwind", "amountUc": "5000"}))
    assert ok(await host.client(first.token).get("/v1/balance"))["availableUc"] == "5000"
    asking = {"client_id": "Late"}
    late = ok(await host.client().post(f"{url}/oauth/device_authorization", data=asking))
    await host.approve(late["user_code"])

    ok(await host.browser.delete("/api/addresses/northwind"))
    same_url, second, successor = await host.add_tenant()
    assert (same_url, await successor.waiting(), await successor.get("/wake")) == (url, [], {"wake": None})
    assert (await successor.http.get(f"/tasks/{task['id']}")).status_code == 404
    assert ok(await host.client(second.token).get("/v1/balance"))["availableUc"] == "0"
    assert ok(await host.browser.get("/api/addresses/northwind/peers"))["peers"] == []
    assert (await puller.http.get("/inbox")).status_code == 401
    with pytest.raises(RpcError) as refused:
        await peer.start()
    assert refused.value.status == 401
    poll = asking | {"grant_type": DEVICE_CODE_GRANT_TYPE, "device_code": late["device_code"]}
    assert (await host.client().post(f"{url}/oauth/token", data=poll)).json()["error"] == "invalid_grant"
