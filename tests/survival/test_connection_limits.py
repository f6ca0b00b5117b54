"""No caller can take all of the node's connections, files, reader threads or parsing."""

import resource
import threading
from contextlib import ExitStack
from ipaddress import ip_network
from pathlib import Path

import httpx
import pytest
import trio
import trio.testing

from posthouse.routes.dispatch.exposed import ExposedSettings
from posthouse.routes.http.connections import ConnectionLimits, ConnectionSettings
from posthouse.storage.reader import READER_THREADS, current_share
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part
from posthouse.wire.errors import RateLimited
from posthouse.wire.settings import Limits, Site
from tests.support.a2a import RpcError, message, reason_of
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet

PROXIED = Site(trusted_proxy=(ip_network("127.0.0.0/8"), ip_network("10.0.0.0/8")))


async def test_a_connection_past_the_total_gets_503_until_one_closes(start_node):
    node = await start_node(ConnectionSettings(max_open_connections=2))
    first, second, third = (node.client() for _ in range(3))
    assert [(await client.get("/healthz")).status_code for client in (first, second)] == [200, 200]
    refused = await third.get("/healthz")
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert "2 (--max-open-connections)" in refused.json()["error"]
    assert (await node.operator().get("/statistics")).status_code == 200
    await first.aclose()

    async def is_served():
        return (await third.get("/healthz")).status_code == 200

    await eventually(is_served)


def test_each_client_address_has_its_own_count_except_loopback_and_proxies():
    limits = ConnectionLimits(
        ConnectionSettings(max_client_connections=1), Site(trusted_proxy=PROXIED.trusted_proxy[1:])
    )
    with ExitStack() as held:
        for peer in ("192.0.2.1", "192.0.2.2", "2001:db8::1", *["127.0.0.1", "::1", "10.0.0.1"] * 2):
            held.enter_context(limits.connection(peer))
        for peer in ("192.0.2.1", "::ffff:192.0.2.2", "2001:db8::2"):
            with pytest.raises(RateLimited, match=r"1 \(--max-client-connections"):
                held.enter_context(limits.connection(peer))
    with limits.connection("192.0.2.1"):
        pass


async def test_behind_a_trusted_proxy_a_clients_open_requests_are_counted(start_node):
    node = await start_node(PROXIED, ConnectionSettings(max_client_connections=1))
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "worker")
    caller = node.caller(owner, agent, X_Forwarded_For="192.0.2.1")
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade |= {"Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ=="}

    async def status_for(forwarded_for, **headers):
        return (await node.http.get("/healthz", headers={"X-Forwarded-For": forwarded_for} | headers)).status_code

    async with caller.subscribe(await caller.start()) as stream:
        await stream.next()
        assert await status_for("192.0.2.2, 192.0.2.1") == 429
        assert await status_for("192.0.2.1", **upgrade) == 429
        assert await status_for("192.0.2.2") == 200


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_with_no_file_descriptors_left_callers_get_503(processes):
    node = processes.node()
    pid = node.process.popen.pid
    with httpx.Client(base_url=node.url, headers=bearer(node.key), trust_env=False) as connected:
        connected.get("/healthz").raise_for_status()
        before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        taken = {int(entry.name) for entry in Path(f"/proc/{pid}/fd").iterdir()}
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(set(range(1000)) - taken), before[1]))
        assert connected.get("/api/tasks").status_code == 503
        newcomer = httpx.get(f"{node.url}/healthz", trust_env=False)
        assert (newcomer.status_code, "no file descriptors" in newcomer.text) == (503, True)
        resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
        assert connected.get("/api/tasks").status_code == 200
        assert httpx.get(f"{node.url}/healthz", trust_env=False).status_code == 200


async def test_exposed_agents_have_a_rate_for_callers_without_a_credential(start_node):
    node = await start_node(ExposedSettings(exposed_rate=2))
    owner = await node.add_person("alice")
    await node.add_agent(owner, "worker")
    responses = [await node.http.get("/t/worker/hook", headers=bearer("the agent's own")) for _ in range(3)]
    assert [response.status_code for response in responses] == [502, 502, 429]
    assert "2 a minute (--exposed-rate)" in responses[-1].text
    assert (await node.http.get("/t/worker/hook", headers=bearer(owner.token))).status_code == 502


async def test_a_workspace_with_many_slow_reads_leaves_threads_for_others(node, owner, nursery):
    release, neighbour = threading.Event(), await node.add_person("bob")

    async def read_slowly():
        current_share.set(node.db.value("SELECT id FROM workspaces WHERE slug = 'alice'"))
        await node.db.run(lambda db: release.wait(30))

    for _ in range(3 * READER_THREADS):
        nursery.start_soon(read_slowly)
    try:
        await trio.testing.wait_all_tasks_blocked()
        with trio.fail_after(20):
            assert (await node.http.get("/api/inbox", headers=bearer(neighbour.token))).status_code == 200
        with pytest.raises(httpx.ReadTimeout):
            await node.http.get("/api/inbox", headers=bearer(owner.token), timeout=0.2)
    finally:
        release.set()


async def test_too_many_items_are_refused_on_every_way_in(start_node):
    node = await start_node(Limits(max_json_items=100))
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "worker")
    caller, parts, headers = node.caller(owner, agent), [{"text": "x"}] * 101, bearer(owner.token)
    with pytest.raises(RpcError, match=r"100 \(--max-json-items"):
        await caller.start(parts=parts)
    tool = {"name": "send_task", "arguments": {"data": {"rows": [1] * 101}}}
    for path, body in {
        "/a/worker/message:send": {"message": message(parts=parts)},
        "/api/send": {"to": "worker", "metadata": {str(number): 1 for number in range(101)}},
        "/a/worker/rpc": [{}] * 101,
        "/mcp": {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": tool},
    }.items():
        response = await node.http.post(path, json=body, headers=headers)
        assert (path, response.status_code, "--max-json-items" in response.text) == (path, 413, True)

    params = {"message": message(parts=parts[:60]), "configuration": {"returnImmediately": True}}
    batch = [{"jsonrpc": "2.0", "id": number, "method": "SendMessage", "params": params} for number in range(2)]
    first, second = (await node.http.post(caller.path, json=batch, headers=headers)).json()
    assert "--max-json-items" in second["error"]["message"]

    await node.connect(agent, puppet := Puppet())
    await (await puppet.next()).emit(Event(artifact_update=ArtifactUpdate(Artifact("a", [Part(text="x")] * 101))))
    assert "--max-json-items" in reason_of(await caller.wait(first["result"]["task"], "failed"))
