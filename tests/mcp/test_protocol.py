"""/mcp and `posthouse mcp` on the wire."""

import json
import subprocess
import sys

import pytest
import trio
from mcp import Client, MCPError, StdioServerParameters

from posthouse.providers.agents.echo import Echo
from tests.support.mcp import HANDSHAKE, STATELESS, Model, model_of
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def stamped(method, revision=STATELESS, **params):
    """The body and headers of a request that names its own revision."""
    meta = {"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}}
    headers = {"MCP-Protocol-Version": revision, "Mcp-Method": method}
    if "name" in params:
        headers["Mcp-Name"] = params["name"]
    return {"json": PING | {"method": method, "params": {"_meta": meta, **params}}, "headers": headers}


@pytest.mark.parametrize(("mode", "revision"), [("auto", STATELESS), ("legacy", HANDSHAKE)])
async def test_the_official_client_negotiates_and_calls_an_agent(node, owner, mode, revision):
    await node.connect(await node.add_agent(owner, "echo"), Echo())
    async with model_of(node, owner.token, mode) as model:
        assert model.client.protocol_version == revision
        task = await model.call("send_task", to=" @Echo", text="héllo 世界", idempotencyKey="k")
        assert (task["state"], task["output"]) == ("TASK_STATE_COMPLETED", "héllo 世界")
        with pytest.raises(MCPError, match="no tool is named 'approve'"):
            await model.call("approve")


async def test_each_earlier_revision_is_served_without_a_session(node, owner):
    http = node.client(headers=bearer(owner.token))
    for revision in ("2024-11-05", "2025-03-26", "2025-06-18", HANDSHAKE):
        params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
        begun = await http.post("/mcp", json=PING | {"method": "initialize", "params": params})
        assert begun.json()["result"]["protocolVersion"] == revision
        assert "Mcp-Session-Id" not in begun.headers
        headers = {"MCP-Protocol-Version": revision}
        told = await http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=headers)
        assert (told.status_code, told.content) == (202, b"")
        call = PING | {"method": "tools/call", "params": {"name": "get_balance"}}
        result = (await http.post("/mcp", json=call, headers=headers)).json()["result"]
        assert json.loads(result["content"][0]["text"])["availableUc"] == "0"


async def test_bad_requests_get_the_errors_that_the_specification_names(node, owner):
    http = node.client(headers=bearer(owner.token))

    async def error(**request):
        response = await http.post("/mcp", **request)
        return response.status_code, response.json()["error"]["code"]

    assert await error(**stamped("tools/list", "2099-01-01")) == (400, -32022)
    assert await error(**stamped("ping")) == (404, -32601)
    assert await error(json=stamped("tools/list")["json"], headers=stamped("tools/call")["headers"]) == (400, -32020)
    assert await error(content=b"{", headers={"Content-Type": "application/json"}) == (400, -32700)
    assert (await error(content=b"{}", headers={"Content-Type": "text/plain"}))[0] == 415
    assert (await error(json=PING, headers={"Origin": "https://elsewhere.example"}))[0] == 403
    for method in ("GET", "DELETE"):
        response = await http.request(method, "/mcp")
        assert (response.status_code, response.headers["Allow"]) == (405, "POST")

    bare = await node.http.post("/mcp", json=PING)
    assert bare.status_code == 401
    assert (
        f'resource_metadata="{node.url}/.well-known/oauth-protected-resource/mcp"' in bare.headers["WWW-Authenticate"]
    )


@pytest.mark.parametrize("stateless", [True, False])
async def test_hanging_up_ends_the_wait_and_not_the_task(node, owner, stateless):
    puppet = Puppet()
    await node.connect(await node.add_agent(owner, "slow"), puppet)
    arguments = {"to": "slow", "text": "work", "idempotencyKey": "k", "waitSeconds": 50}
    request = stamped("tools/call", name="send_task", arguments=arguments)
    if not stateless:
        request = {"json": PING | {"method": "tools/call", "params": {"name": "send_task", "arguments": arguments}}}

    def waits():
        """The library's own tasks."""
        tasks, found = [trio.lowlevel.current_root_task()], 0
        for task in tasks:
            tasks += [child for nursery in task.child_nurseries for child in nursery.child_tasks]
            found += any("mcp_library" in frame.f_code.co_filename for frame, _ in task.iter_await_frames())
        return found

    http = node.client(headers=bearer(owner.token))
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: http.post("/mcp", **request))
        turn = await puppet.next()
        assert waits()
        nursery.cancel_scope.cancel()
    await eventually(lambda: not waits())

    await turn.chunk("done")
    await turn.finish()
    again = (await http.post("/mcp", **request)).json()["result"]
    assert json.loads(again["content"][0]["text"])["untrusted"]["output"] == "done"
    assert len(puppet.turns) == 1


def test_a_node_does_not_load_the_library_until_it_is_needed():
    script = "from posthouse.cli.node import settings_types as s; import sys; s(); sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)


@pytest.mark.parametrize(("mode", "revision"), [("auto", STATELESS), ("legacy", HANDSHAKE)])
async def test_the_command_serves_the_same_tools_over_stdio(node, owner, processes, mode, revision):
    await node.connect(await node.add_agent(owner, "echo"), Echo())
    env = processes.env | {"POSTHOUSE_SERVER": node.url, "POSTHOUSE_TOKEN": owner.token}
    command = StdioServerParameters(command=processes.posthouse, args=["mcp"], env=env)
    async with Client(command, mode=mode) as client, model_of(node, owner.token, mode) as over_http:
        model = Model(client)
        assert client.protocol_version == revision
        assert await model.tools() == await over_http.tools()
        task = await model.call("send_task", to="echo", text="two\nlines é", idempotencyKey="k")
        assert task["output"] == "two\nlines é"
        with pytest.raises(MCPError):
            await model.call("nö such")


async def test_the_command_answers_every_request_whatever_is_wrong(node, processes):
    def run(server, *lines):
        done = processes.run("mcp", "--server", server, "--token", "lgk_wrong", stdin="\r\n".join(lines))
        return {reply["id"]: reply["error"] for reply in map(json.loads, done.stdout.splitlines())}

    bad_params = json.dumps(PING | {"id": "b", "params": []})
    notification = '{"jsonrpc":"2.0","method":"notifications/initialized"}'
    errors = await trio.to_thread.run_sync(run, node.url, "{", "", notification, json.dumps(PING), bad_params)
    assert {key: error["code"] for key, error in errors.items()} == {None: -32700, 1: -32600, "b": -32600}
    assert "POSTHOUSE_TOKEN" in errors[1]["message"]

    await node.stop()
    assert "cannot reach" in run(node.url, json.dumps(PING))[1]["message"]
