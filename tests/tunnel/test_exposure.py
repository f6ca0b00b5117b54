"""Plain HTTP through a tunnel."""

import os

import httpx
import pytest
import trio

from posthouse.actors.dispatch.sessions import WorkerSessions
from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.exchanges import WINDOW_BYTES, Exchanges
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.tunnel.exposure import Exposure
from posthouse.wire.dispatch.tunnel import CHUNK_BYTES, Chunk
from posthouse.wire.errors import Invalid
from posthouse.wire.settings import MIB
from tests.support.a2a import output_of
from tests.support.local_server import LocalServer
from tests.support.node import bearer, eventually
from tests.support.processes import free_port


@pytest.fixture
async def agent(node, owner):
    return await node.add_agent(owner, "site")


@pytest.fixture
async def expose(node, agent, nursery):
    async def expose(base):
        welcomed = trio.Event()
        exposure = Exposure(node.client(), httpx.URL(base))
        tunnel = Tunnel(node.url, agent.token, Echo(), WorkerOptions(1), lambda welcome: welcomed.set(), exposure)
        nursery.start_soon(tunnel.run)
        await welcomed.wait()
        return tunnel

    return expose


@pytest.fixture
async def site(nursery, expose):
    site = LocalServer(nursery)
    site.tunnel = await expose(f"{site.url}/base/".replace("//", "//user:password@", 1))
    return site


async def nothing_is_left_open(node, agent):
    await eventually(lambda: len(node.wiring.get(WorkerSessions).exposing(agent)) == 0)


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"])
async def test_each_method_passes_with_its_path_query_and_body(node, agent, site, method):
    site.handle = lambda visit: visit.reply(b"made", 201, {"Content-Type": "text/x-odd", "X-Hook-Secret": "s"})
    body = b"\xff\x00" if method.startswith("P") else b""
    response = await node.http.request(method, "/t/Site/a%2Fb//c%20d/?q=%26&q=../2", content=body)
    assert (response.status_code, response.content) == (201, b"" if method == "HEAD" else b"made")
    assert (response.headers["Content-Type"], response.headers["X-Hook-Secret"]) == ("text/x-odd", "s")
    (visit,) = site.visits
    assert (visit.method, visit.target, visit.body) == (method, "/base/a%2Fb//c%20d/?q=%26&q=../2", body)
    await nothing_is_left_open(node, agent)


async def test_the_agent_is_kept_apart_from_the_dashboard(node, owner, site):
    hostile = ("Set-Cookie", "Clear-Site-Data", "Service-Worker-Allowed", "X-Accel-Redirect", "Content-Security-Policy")
    site.handle = lambda visit: visit.reply(headers=dict.fromkeys(hostile, "a=b"))
    browser = await node.sign_in(owner)
    forged = {"Lagrange-Sender": "alice", "X_Forwarded_For": "1", "Connection": "X-Hop", "X-Hop": "1", "X-Kept": "1"}
    for path in ("/t/site", "/t/site/"):
        response = await browser.get(path, headers=bearer(owner.token) | forged)
        assert "a=b" not in response.headers.values()
        assert response.headers["Content-Security-Policy"].startswith("sandbox;")
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        seen = site.visits[-1].headers
        assert not {"cookie", "authorization", "lagrange-sender", "x_forwarded_for", "x-hop"} & set(seen)
        assert (seen["x-kept"], seen["x-forwarded-prefix"], site.visits[-1].target) == ("1", "/t/site", "/base/")
    for token, passed_on in (("the-agents-own", "Bearer the-agents-own"), ("lgr_suspended", None)):
        await node.http.get("/t/site/", headers=bearer(token))
        assert site.visits[-1].headers.get("authorization") == passed_on


@pytest.mark.parametrize("path", ["../x", "a/../..", "%2e%2E/x", "..%2fx", "%252e%252e/x", "..%5cx", "..;/x"])
async def test_no_path_leaves_the_base(node, site, path):
    response = await node.http.get("/", extensions={"target": f"/t/site/{path}".encode()})
    assert (response.status_code, site.visits) == (400, [])


async def test_redirects_within_the_base_lead_back_through_the_node(node, site):
    elsewhere = "https://example.com/x"
    cases = {f"{site.url}/base/b?c": f"{node.url}/t/site/b?c", "/private": None, elsewhere: elsewhere}
    for given, shown in cases.items():
        site.handle = lambda visit, given=given: visit.reply(b"", 302, {"Location": given})
        assert (await node.http.get("/t/site/a")).headers.get("Location") == shown


async def test_offline_unexposed_and_dead_agents_give_502(node, agent, expose):
    assert [(await node.http.get(f"/t/{handle}/x")).status_code for handle in ("site", "nobody")] == [502, 404]
    await node.connect(agent, Echo())
    assert "--expose" in (await node.http.get("/t/site/x")).json()["error"]
    await expose(f"http://127.0.0.1:{free_port()}")
    response = await node.http.post("/t/site/x", content=bytes(MIB))
    assert (response.status_code, "unreachable" in response.text) == (502, True)


async def test_an_upload_arrives_as_it_is_sent_within_the_callers_limit(node, owner, agent, site):
    data, began = os.urandom(2 * MIB), trio.Event()

    async def mirror(visit):
        chunks = []
        async for chunk in visit.chunks():
            chunks.append(chunk)
            began.set()
        await visit.start()
        await visit.write(b"".join(chunks), more=False)

    async def upload():
        yield data[:10]
        await began.wait()
        yield data[10:]

    site.handle = mirror
    assert (await node.http.post("/t/site/", content=upload(), headers=bearer(owner.token))).content == data
    assert (await node.http.post("/t/site/", content=data)).status_code == 413
    await nothing_is_left_open(node, agent)


async def test_a_reader_that_stalls_holds_back_only_its_own_response(node, owner, agent, site):
    written, hung_up = [0], trio.Event()

    async def flood(visit):
        await visit.start()
        async with trio.open_nursery() as nursery:

            async def keep_writing():
                while written[0] < 200 * MIB:
                    await visit.write(bytes(CHUNK_BYTES))
                    written[0] += CHUNK_BYTES

            nursery.start_soon(keep_writing)
            await visit.hung_up()
            hung_up.set()
            nursery.cancel_scope.cancel()

    site.handle = flood
    async with node.http.stream("GET", "/t/site/"):
        before = -1
        while written[0] != before:
            before = written[0]
            await trio.sleep(0.3)
        assert written[0] < 100 * MIB
        assert output_of(await node.caller(owner, agent).send("still here")) == "still here"
    await eventually(hung_up.is_set)
    await nothing_is_left_open(node, agent)


@pytest.mark.parametrize("lost", ["agent", "tunnel"])
async def test_a_response_that_breaks_off_does_not_look_whole(node, site, lost):
    async def begin(visit):
        await visit.start()
        await visit.write(b"first")
        await visit.hung_up()

    site.handle = begin
    async with node.http.stream("GET", "/t/site/") as response:
        chunks = response.aiter_raw()
        assert await anext(chunks) == b"first"
        site.server.cut() if lost == "agent" else site.tunnel.stop()
        with pytest.raises(httpx.RemoteProtocolError):
            await anext(chunks)


async def test_a_peer_that_ignores_the_window_is_refused():
    exchanges = Exchanges(lambda frame: None)
    chunk = Chunk(exchanges.open().number, bytes(CHUNK_BYTES))
    for _ in range(WINDOW_BYTES // CHUNK_BYTES):
        exchanges.receive(chunk)
    with pytest.raises(Invalid, match="past its window"):
        exchanges.receive(chunk)
