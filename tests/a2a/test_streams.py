import json
import socket

import pytest
import trio

from posthouse.providers.agents.echo import Echo
from posthouse.wire.settings import Site
from tests.support.a2a import Caller, RpcError, fold, output_of, state_of
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet
from tests.support.relay import Relay


async def set_up(node):
    owner, puppet = await node.add_person("alice"), Puppet()
    agent = await node.add_agent(owner, "worker")
    await node.connect(agent, puppet)
    return owner, node.caller(owner, agent), puppet


def chunks_stored(node):
    return node.db.value("SELECT count(*) FROM task_events WHERE kind = 'artifact'")


@pytest.mark.parametrize("restart", [False, True])
async def test_a_snapshot_plus_its_events_is_the_whole_output(node, restart):
    _, caller, puppet = await set_up(node)
    async with caller.stream() as stream:
        turn = await puppet.next()
        await turn.chunk(*"123")
        await stream.until(lambda seen: fold(seen) == "123")
    await turn.chunk(*"456")
    await eventually(lambda: chunks_stored(node) == 6)
    if restart:
        await node.restart()
    async with caller.subscribe(stream.seen[0]["task"]) as stream:
        await turn.chunk(*"789", "10")
        await turn.finish()
        events = await stream.rest()
    assert (output_of(events[0]["task"]), fold(events), len(puppet.turns)) == ("123456", "12345678910", 1)
    with pytest.raises(RpcError, match="-32004"):
        await caller.call("SubscribeToTask", id=events[0]["task"]["id"])


@pytest.mark.parametrize("during_last_commit", [False, True])
async def test_hanging_up_cancels_nothing(node, during_last_commit):
    _, caller, puppet = await set_up(node)
    async with caller.stream() as stream:
        task, turn = (await stream.next())["task"], await puppet.next()
        if during_last_commit:
            await turn.chunk("done")
            await turn.finish()
    if not during_last_commit:
        await trio.sleep(0.2)
        await turn.chunk("done")
        await turn.finish()
    assert output_of(await caller.wait(task, "completed")) == "done"


async def test_a_send_ends_at_a_question_and_a_subscription_goes_on(node):
    _, caller, puppet = await set_up(node)
    async with caller.stream() as sending:
        await (await puppet.next()).finish("input-required", "?")
        task = (await sending.rest())[0]["task"]
    async with caller.subscribe(task) as watching, caller.stream("yes", taskId=task["id"]) as answering:
        await (await puppet.next()).finish()
        states = [
            [state_of(event.get("task") or event["statusUpdate"]) for event in await stream.rest()]
            for stream in (watching, answering)
        ]
    assert states == [["input-required", "submitted", "completed"], ["submitted", "completed"]]


async def test_line_breaks_of_every_kind_stay_inside_their_event(node, owner):
    agent = await node.add_agent(owner, "echo")
    await node.connect(agent, Echo())
    parts = [{"text": "a\n\ndata: b\u2028c\u2029d\x85e\r"}, {"data": {"pretty": [1]}}]
    params = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": parts}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": params}, indent=1)
    headers = bearer(owner.token) | {"Content-Type": "application/json"}
    response = await node.http.post("/a/echo/rpc", content=body.replace("\n", "\r\n"), headers=headers)
    events = [json.loads(line.removeprefix("data: "))["result"] for line in response.text.splitlines() if line]
    assert events[2]["artifactUpdate"]["artifact"]["parts"] == parts


async def test_a_slow_reader_catches_up_from_the_log(node):
    _, caller, puppet = await set_up(node)
    texts = [f"{number:<20000}" for number in range(1000)]
    async with caller.stream() as stream:
        turn = await puppet.next()
        await turn.chunk(*texts)
        await turn.finish()
        await eventually(lambda: node.db.value("SELECT state FROM tasks") == "TASK_STATE_COMPLETED")
        assert fold(await stream.rest()) == "".join(texts)


async def test_subscribers_that_stop_reading_hold_up_nothing_and_are_let_go(start_node):
    node = await start_node(Site(stall_s=1))
    owner, caller, puppet = await set_up(node)
    task, turn = await caller.start(), await puppet.next()
    trio_tasks = trio.lowlevel.current_statistics().tasks_living
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": task["id"]}})
    request = (
        f"POST {caller.path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {owner.token}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )
    readers = []
    for _ in range(500):
        readers.append(reader := trio.socket.socket())
        reader.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        reader.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)  # Keeps the node's send buffers small too.
        await reader.connect(("127.0.0.1", node.port))
        await reader.send(request.encode())
    for reader in readers:
        assert (await reader.recv(12)).endswith(b"200")

    await turn.chunk(*["x" * 100_000] * 30)
    await turn.finish()
    await eventually(lambda: node.db.value("SELECT state FROM tasks") == "TASK_STATE_COMPLETED", 60)
    await eventually(lambda: trio.lowlevel.current_statistics().tasks_living <= trio_tasks + 5, 60)
    await eventually(lambda: node.system.statistics().kinds["task"].active == 0)
    for reader in readers:
        reader.close()


async def test_a_chunk_costs_one_row_however_many_came_before(node):
    _, caller, puppet = await set_up(node)
    rows_changed = []
    for count in (1000, 4000):
        before = node.store.writer.connection.total_changes()
        task, turn = await caller.start(), await puppet.next()
        await turn.chunk(*["x"] * count)
        await turn.finish()
        assert len(output_of(await caller.wait(task, "completed"))) == count
        rows_changed.append(node.store.writer.connection.total_changes() - before)
    assert 3000 <= rows_changed[1] - rows_changed[0] < 3100


async def test_heartbeats_keep_a_silent_stream_open_behind_a_proxy(start_node, nursery):
    node = await start_node(Site(heartbeat_s=0.1))
    owner, direct, puppet = await set_up(node)
    proxy = await Relay(node.port, idle_limit_s=1).start(nursery)
    caller = Caller(node.client(base_url=f"http://127.0.0.1:{proxy.port}", headers=bearer(owner.token)), direct.path)
    async with caller.stream() as stream:
        turn = await puppet.next()
        await trio.sleep(2.5)
        await turn.finish()
        assert state_of((await stream.rest())[-1]["statusUpdate"]) == "completed"
