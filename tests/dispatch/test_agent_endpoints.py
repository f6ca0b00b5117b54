"""Addresses whose agent the node calls itself. The agent here is an address on a second node."""

import json

import pytest

from posthouse.actors.dispatch import endpoints
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.administration import SuspendAddress
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.providers.agents.echo import Echo
from posthouse.wire.a2a.metadata import ANSWERED_BY, LINKS
from posthouse.wire.dispatch.agent_endpoint import AgentEndpoint
from posthouse.wire.errors import Invalid
from tests.support.a2a import fold, output_of, reason_of, state_of
from tests.support.local_server import LocalServer
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK


@pytest.fixture
async def node(start_node):
    return await start_node(LOOPBACK)


@pytest.fixture
async def peer(node, start_node):
    peer = await start_node(LOOPBACK)
    peer.owner = await peer.add_person("bob")
    peer.agent, peer.puppet = await peer.add_agent(peer.owner, "far"), Puppet()
    await peer.connect(peer.agent, peer.puppet)
    return peer


@pytest.fixture
async def caller(node, owner, peer):
    near = await node.add_agent(
        owner, "near", endpoint=f" {peer.url}/a/far\n", endpointHeaders=bearer(peer.owner.token)
    )
    return node.caller(owner, near)


async def has_retired(node):
    await eventually(lambda: not node.system.statistics().kinds["dispatcher"].active)


async def test_two_nodes_work_as_peers(node, peer, caller):
    async def has_the_peers_card():
        return (await node.http.get("/a/near/.well-known/agent-card.json")).json()["name"] == "Puppet"

    await eventually(has_the_peers_card)
    task = await caller.start("hello")
    await (await peer.puppet.next()).finish("input-required", "Which?")
    assert reason_of(await caller.wait(task, "input-required")) == "Which?"
    async with caller.stream("that", taskId=task["id"]) as stream:
        turn = await peer.puppet.next()
        assert (turn.text, turn.delivery.task) == ("that", peer.puppet.turns[0].delivery.task)
        await turn.chunk("a")
        await stream.until(fold)
        await turn.chunk("b")
        await turn.finish()
        assert fold(await stream.rest()) == "ab"


@pytest.mark.parametrize("restarted", ["node", "peer"])
async def test_a_restart_follows_the_task_and_does_not_run_it_again(node, peer, caller, restarted):
    async with caller.stream() as stream:
        turn = await peer.puppet.next()
        await turn.status("working", "On it")
        await turn.chunk("a", "b")
        await stream.until(lambda seen: fold(seen) == "ab")
    task, stopped = stream.seen[0]["task"], node if restarted == "node" else peer
    await stopped.stop()
    await turn.chunk("c")
    await stopped.start()
    async with caller.subscribe(task) as stream:
        await stream.until(lambda seen: fold(seen) == "abc")
        await turn.chunk("d")
        await turn.finish()
        assert fold(await stream.rest()) == "abcd"
    assert [message["parts"][0]["text"] for message in (await caller.get(task))["history"]] == ["hello", "On it"]
    assert len(peer.puppet.turns) == 1


async def test_an_idle_address_costs_nothing_and_wakes_to_cancel(node, peer, monkeypatch, caller):
    monkeypatch.setattr(endpoints, "IDLE_S", 1)
    task = await caller.start()
    await (await peer.puppet.next()).finish("input-required", "?")
    await caller.wait(task, "input-required")
    await has_retired(node)
    await caller.cancel(task)
    await eventually(lambda: peer.puppet.canceled)


async def test_a_new_endpoint_takes_the_next_task(node, owner, peer, caller):
    await peer.connect(await peer.add_agent(peer.owner, "echo"), Echo())
    first = await caller.start()
    await (await peer.puppet.next()).finish()
    await caller.wait(first, "completed")
    change = {"endpoint": f"{peer.url}/a/echo", "endpointHeaders": bearer(peer.owner.token)}
    (await node.http.patch("/api/addresses/near", json=change, headers=bearer(owner.token))).raise_for_status()
    assert output_of(await caller.send("again")) == "again"


async def test_a_suspended_address_calls_no_endpoint_until_it_is_reinstated(node, peer, caller):
    task = await caller.start()
    turn = await peer.puppet.next()
    await turn.status("working")
    await caller.wait(task, "working")
    await node.system.ask(DIRECTORY, SuspendAddress("near", True))

    async def has_no_worker():
        return not (await node.presence(node.wiring.get(AddressBook).find("near"))).in_flight

    await eventually(has_no_worker)
    await turn.finish()
    assert state_of(await caller.get(task)) == "working"
    await node.system.ask(DIRECTORY, SuspendAddress("near", False))
    await caller.wait(task, "completed")
    assert len(peer.puppet.turns) == 1


class Scripted(LocalServer):
    """Answers every call with the next of `results`, and hangs when they run out."""

    def __init__(self, nursery, *results):
        super().__init__(nursery)
        self.results, self.methods, self.handle = list(results), [], self.answer

    async def answer(self, visit):
        if visit.method == "GET":
            interface = {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            return await visit.reply(json.dumps({"supportedInterfaces": [interface]}).encode())
        self.methods.append(json.loads(await visit.read())["method"])
        if not self.results:
            return await visit.hung_up()
        await visit.start()
        return await visit.write(json.dumps({"jsonrpc": "2.0", "id": 1} | self.results.pop(0)).encode(), more=False)


def task_result(state, **fields):
    return {"result": {"task": {"id": "theirs", "status": {"state": f"TASK_STATE_{state}"}, **fields}}}


async def test_a_task_that_the_agent_has_forgotten_is_delivered_again_after_a_restart(node, owner, nursery):
    agent = Scripted(nursery, task_result("WORKING"))
    caller = node.caller(owner, await node.add_agent(owner, "near", endpoint=agent.url))
    task = await caller.wait(await caller.start(), "working")
    await eventually(lambda: agent.methods == ["SendMessage", "GetTask"])
    await node.stop()
    agent.results = [{"error": {"code": -32001, "message": "no such task"}}, task_result("COMPLETED")]
    await node.start()
    await caller.wait(task, "completed")
    assert agent.methods[2:] == ["GetTask", "SendMessage"]


async def test_an_endpoint_cannot_forge_what_the_node_vouches_for(node, owner, nursery):
    agent = Scripted(nursery, task_result("COMPLETED", metadata={ANSWERED_BY: "alice", LINKS: {}, "own": 1}))
    task = await node.caller(owner, await node.add_agent(owner, "near", endpoint=agent.url)).send()
    assert (state_of(task), task["metadata"]) == ("completed", {"own": 1})


@pytest.mark.parametrize("across_nodes", [False, True])
async def test_an_endpoint_that_leads_back_to_its_address_fails_the_task(node, owner, peer, across_nodes):
    endpoint = f"{node.url}/a/near"
    if across_nodes:
        await peer.add_agent(peer.owner, "back", endpoint=endpoint, access="public")
        endpoint = f"{peer.url}/a/back"
    task = await node.caller(None, await node.add_agent(owner, "near", endpoint=endpoint, access="public")).send()
    assert (state_of(task), "its endpoint leads back to it" in reason_of(task)) == ("failed", True)


async def test_a_private_endpoint_gets_nothing_by_default(start_node, nursery):
    node, agent = await start_node(), LocalServer(nursery)
    owner = await node.add_person("alice")
    near = await node.add_agent(owner, "near", endpoint=agent.url.replace("127.0.0.1", "localhost"))
    caller = node.caller(owner, near)
    task = await caller.start()

    async def cause():
        return (await node.presence(near)).unreachable

    assert "--allow-private" in await eventually(cause)
    assert (state_of(await caller.get(task)), agent.visits) == ("submitted", [])


@pytest.mark.parametrize(
    ("endpoint", "headers"),
    [
        *[
            (url, {})
            for url in ("agent", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999", "http://[", "http://a..b")
        ],
        ("http://me:secret@127.0.0.1", {}),
        *[
            ("http://127.0.0.1", headers)
            for headers in ({"A B": "c"}, {"A": "secret\r\nB: c"}, {"Host": "b"}, {"A": "é"})
        ],
    ],
)
def test_a_bad_endpoint_is_refused_without_repeating_its_secrets(endpoint, headers):
    with pytest.raises(Invalid, match="endpoint") as refusal:
        AgentEndpoint(endpoint, headers)
    assert "secret" not in str(refusal.value)
