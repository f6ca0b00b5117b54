import pytest
import trio
from trio_websocket import ConnectionRejected, wrap_client_stream

from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.wire.dispatch.tunnel import PROTOCOL_VERSION
from posthouse.wire.settings import Site
from tests.support.a2a import Caller, output_of, reason_of
from tests.support.hosted import Puller
from tests.support.node import bearer
from tests.support.receiver import LOOPBACK

HOST = "northwind.agents.test"


@pytest.fixture
async def node(start_node):
    return await start_node(Site(public_url="http://home.agents.test", address_domain="Agents.Test."), LOOPBACK)


async def test_a_subdomain_serves_its_addresss_card_a2a_and_owner_api(node, owner, agent):
    http = node.client(headers={"Host": "NorthWind.agents.test.:80"} | bearer(owner.token))
    card = (await http.get("/.well-known/agent-card.json")).json()
    assert {one["url"] for one in card["supportedInterfaces"]} == {f"http://{HOST}", f"http://{HOST}/rpc"}
    assert (
        (await http.get("/")).json()
        == card
        == (await node.http.get("/a/northwind", headers=bearer(owner.token))).json()
    )
    puller = Puller(node, agent, node.url)
    puller.http.headers["Host"] = HOST
    for caller in (Caller(http, "/"), Caller(http, "/rpc"), Caller(node.caller(owner, agent).http, "/a/northwind")):
        task = await caller.start()
        await puller.reply(task, "pulled")
        assert reason_of((await http.get(f"/tasks/{task['id']}")).json()) == "pulled"


async def test_a_subdomain_serves_nothing_of_the_dashboard_or_of_other_addresses(node, owner, agent):
    await node.add_agent(owner, "northwind-2")
    paths = ("/app", "/api/me", "/api/v1/tenants", "/v1/me", "/openapi.json", "/.well-known/api-catalog")
    for host in (HOST, "nobody.agents.test", f"deeper.{HOST}"):
        for path in (*paths, "/a/northwind-2", "/t/northwind-2/", "/%2e%2e/%2e%2e/api/me", "/.well-known/jwks.json"):
            response = await node.http.get(path, headers={"Host": host} | bearer(owner.token))
            assert response.status_code == 404, (host, path)
    for host in ("home.agents.test", "agents.test", "notagents.test"):
        assert (await node.http.get("/api/me", headers={"Host": host} | bearer(owner.token))).status_code == 200


async def test_a_browser_at_a_subdomain_is_led_to_the_addresss_page(node, agent):
    browser = node.client(headers={"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"})
    response = await browser.get("/", headers={"Host": HOST})
    assert (response.status_code, response.headers["Location"]) == (302, "http://home.agents.test/a/northwind")
    assert "@northwind" in (await browser.get("/a/northwind", headers={"Host": "home.agents.test"})).text


async def test_a_subdomain_ignores_the_session(node, owner, agent):
    cookie = {"Cookie": f"a2a_session={(await node.sign_in(owner)).cookies['a2a_session']}"}
    assert (await node.http.get("/a/northwind/owner/wake", headers=cookie)).status_code == 200
    assert (await node.http.get("/owner/wake", headers=cookie | {"Host": HOST})).status_code == 401


async def test_a_handle_that_cannot_be_a_subdomain_keeps_its_path(node, owner):
    browser = await node.sign_in(owner)
    assert (await browser.post("/api/v1/tenants", json={"name": "home"})).json()["error"] == "reserved_name"
    for handle in ("home", "dash-", "xn--zz"):
        created = (await browser.post("/api/addresses", json={"handle": handle})).json()
        assert created["address"]["url"] == f"http://home.agents.test/a/{handle}"


async def test_a_tunnel_dials_the_addresss_own_url(node, owner, agent, caller, nursery):
    async def handshake(token):
        async with trio.open_nursery() as tasks, await trio.open_tcp_stream("127.0.0.1", node.port) as stream:
            headers = list(bearer(token).items())
            await wrap_client_stream(tasks, stream, HOST, f"/tunnel?protocol={PROTOCOL_VERSION}", extra_headers=headers)
            tasks.cancel_scope.cancel()

    await handshake(agent.token)
    with pytest.RaisesGroup(ConnectionRejected):
        await handshake((await node.add_agent(owner, "other")).token)
    nursery.start_soon((tunnel := Tunnel(f"{node.url}/a/northwind", agent.token, Echo(), WorkerOptions(1))).run)
    assert output_of(await caller.send("through")) == "through"
    tunnel.stop()
