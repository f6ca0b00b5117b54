"""Agents on the official SDK's server, in each version and binding, streaming or not."""

import json
import re
import socket

import pytest

from posthouse.providers.agents.a2a_agent import A2AAgent
from posthouse.providers.agents.a2a_client import A2AClient, agent_base
from tests.support.a2a import Caller, message, output_of, reason_of, state_of
from tests.support.local_server import LocalServer
from tests.support.node import bearer, eventually
from tests.support.processes import Processes
from tests.support.scripted_agent import run_turn, said


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("agents")) as processes, socket.create_server(("127.0.0.1", 0)) as elsewhere:
        elsewhere.setblocking(False)
        server = processes.python_server(
            "tests/providers/sdk_dialects.py", f"http://127.0.0.1:{elsewhere.getsockname()[1]}"
        )
        server.elsewhere = elsewhere
        yield server


@pytest.fixture
async def connect(node, owner, agents):
    async def connect(name):
        agent = await node.add_agent(owner, "counter")
        await node.connect(agent, A2AAgent(A2AClient(node.client(), f"{agents.url}/{name}", bearer("the agent's"))))
        return node.caller(owner, agent)

    return connect


@pytest.mark.parametrize("name", ["rpc", "rest", "old", "rpc-polled", "rest-polled", "old-polled"])
async def test_asking_answering_and_cancelling(node, connect, agents, name):
    caller = await connect(name)
    assert (await node.http.get("/a/counter/.well-known/agent-card.json")).json()["name"] == name
    task = await caller.send("count")
    assert (state_of(task), reason_of(task)) == ("input-required", "How far shall I count?")
    task = await caller.send("3", taskId=task["id"])
    assert (state_of(task), output_of(task)) == ("completed", "1 2 3 ")

    canceled = agents.output.count("canceled")
    async with caller.stream("10000") as stream:
        await stream.until(lambda seen: "artifactUpdate" in seen[-1])
        await caller.cancel(stream.seen[0]["task"])
    await eventually(lambda: agents.output.count("canceled") > canceled)


@pytest.mark.parametrize("name", ["rpc", "rest", "old"])
async def test_an_agent_that_has_forgotten_a_task_gets_its_messages_as_a_new_one(node, agents, name):
    backend = A2AAgent(A2AClient(node.client(), f"{agents.url}/{name}", {}))
    history = [message(f"count for {name}"), said("How far?")]
    await run_turn(backend, message("2", taskId="forgotten"), followUp=True, history=history)
    await eventually(lambda: re.search(rf"User: count for {name}\\n.*Agent: How far.*User: 2", agents.output))


@pytest.mark.parametrize("name", ["rpc", "old"])
async def test_a_caller_of_03_reaches_an_agent_of_either_version(node, owner, connect, name):
    await connect(name)
    caller = Caller(node.client(headers=bearer(owner.token)), "/a/counter/rpc")
    del caller.http.headers["A2A-Version"]

    def message(text, **fields):
        return {
            "kind": "message",
            "messageId": text,
            "role": "user",
            "parts": [{"kind": "text", "text": text}],
            **fields,
        }

    task = await caller.call("message/send", message=message("count"))
    assert (task["kind"], task["status"]["state"]) == ("task", "input-required")
    task = await caller.call("message/send", message=message("2", taskId=task["id"]))
    assert (task["status"]["state"], output_of(task)) == ("completed", "1 2 ")


@pytest.mark.parametrize("name", ["rpc", "rest", "old"])
async def test_an_origin_that_only_the_card_names_gets_no_call(connect, agents, name):
    assert output_of(await (await connect(name)).send("1")) == "1 "
    with pytest.raises(BlockingIOError):
        agents.elsewhere.accept()


@pytest.mark.parametrize(
    ("given", "base"),
    [
        ("/x", "/x"),
        ("/x/.well-known/agent.json", "/x"),
        ("/.well-known/agent-card.json?id=1", "/"),
        ("/x/c.json", "/x"),
    ],
)
def test_the_base_of_an_agent(given, base):
    assert agent_base(f"http://agent.test{given}") == f"http://agent.test{base}"


async def test_a_stream_shaped_as_langgraphs_gives_its_question(node, owner, nursery):
    """The shapes are those of langgraph-api 0.16."""
    interface = {"url": "/a2a/1", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    card = {"supportedInterfaces": [interface], "capabilities": {"streaming": True}}
    interrupt = {"artifactId": "a", "name": "Interrupt", "parts": [{"kind": "data", "data": {"value": "Which city?"}}]}
    results = [
        {"task": {"kind": "task", "id": "t", "status": {"state": "TASK_STATE_SUBMITTED"}}},
        {"kind": "artifact-update", "taskId": "t", "artifact": interrupt},
        {"kind": "status-update", "taskId": "t", "status": {"state": "TASK_STATE_INPUT_REQUIRED"}, "final": True},
    ]
    events = "".join(f"data: {json.dumps({'jsonrpc': '2.0', 'id': 1, 'result': result})}\r\n\r\n" for result in results)
    replies = {
        "GET": (json.dumps(card).encode(),),
        "POST": (events.encode(), 200, {"Content-Type": "text/event-stream"}),
    }
    server, agent = LocalServer(nursery), await node.add_agent(owner, "graph")
    server.handle = lambda visit: visit.reply(*replies[visit.method])
    await node.connect(agent, A2AAgent(A2AClient(node.client(), f"{server.url}/card?assistant_id=1", {})))
    task = await node.caller(owner, agent).send()
    assert (state_of(task), reason_of(task)) == ("input-required", "Which city?")
    assert [visit.target for visit in server.visits] == ["/card?assistant_id=1", "/a2a/1"]
