"""A large reply is read from the log a page at a time, and says just what a reply built in memory would."""

import base64
import json
import tracemalloc

import httpx
import pytest
import trio
from msgspec import Raw

from posthouse.actors.tasks.documents import fold
from posthouse.actors.tasks.layouts import PAGE_BYTES
from posthouse.providers.agents.backend import status
from posthouse.routes.mcp.tools.tasks import MAX_OUTPUT_CHARACTERS
from posthouse.storage.tasks import tasks
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part
from posthouse.wire.a2a.v03 import types as v03
from posthouse.wire.codec import encode
from posthouse.wire.settings import MIB
from tests.support.a2a import message, output_of, state_of
from tests.support.mcp import model_of
from tests.support.node import bearer, eventually
from tests.support.receiver import LOOPBACK, start_receiver

LONG = 'é"\\\u2028😀\n' * (PAGE_BYTES // 12)
URL_SAFE = base64.urlsafe_b64encode(b"\xfb\xff\xfe" * (PAGE_BYTES // 3) + b"\xfb").decode().rstrip("=")
NOTE = {"note": Raw(b'{"a":[1,\n2]}')}
AWKWARD = [
    ("a", False, [Part(text="replaced")]),
    ("a", False, [Part(text="one"), Part(text=LONG, metadata=NOTE), Part(text="one"), Part(data=Raw(b"7"))]),
    ("b", False, [Part(raw=URL_SAFE, filename="f"), Part(raw="-_8"), Part(url="https://a.test/" + "x" * PAGE_BYTES)]),
    ("a", True, [Part(text=f"{number:1000}") for number in range(1500)]),
    ("b", True, [Part(data=Raw(encode({"k": LONG}))), Part(data=Raw(encode([LONG])), metadata=NOTE)]),
    ("a", True, [Part(text="end")]),
]


async def produce(node, turn, chunks):
    for number, (artifact_id, append, parts) in enumerate(chunks):
        artifact = Artifact(artifact_id, parts, metadata={f"key{number}": Raw(b"1")})
        await turn.emit(Event(artifact_update=ArtifactUpdate(artifact, append=append)))
    await turn.emit(status(State.INPUT_REQUIRED, "more?" * 10_000))
    await eventually(lambda: tasks.by_id(node.db, turn.delivery.task).state is State.INPUT_REQUIRED)
    row = tasks.by_id(node.db, turn.delivery.task)
    return row, fold(node.db, row, row.last_seq, None, True)


def as_json(value):
    return json.loads(encode(value))


async def test_every_binding_gives_the_task_that_folding_it_in_memory_gives(node, owner, agent, puppet, caller):
    opening = message(LONG)
    task = (await caller.call("SendMessage", message=opening, configuration={"returnImmediately": True}))["task"]
    _, whole = await produce(node, await puppet.next(), AWKWARD)
    new, old = as_json(whole), as_json(v03.Task.of(whole))
    old_caller = node.caller(owner, agent, A2A_Version="0.3")

    async def get(path, token=owner.token):
        response = await node.http.get(path, headers=bearer(token))
        assert "Content-Length" not in response.headers
        return response.raise_for_status().json()

    assert await caller.get(task) == new
    assert await old_caller.call("tasks/get", id=task["id"]) == old
    assert await caller.call("SendMessage", message=opening) == {"task": new}
    assert (await caller.call("ListTasks", includeArtifacts=True))["tasks"] == [new]
    assert await get(f"/a/worker/tasks/{task['id']}") == new
    assert (await get(f"/api/tasks/{task['id']}"))["task"] == new
    assert (await get(f"/a/worker/owner/tasks/{task['id']}", agent.token))["task"] == new
    assert (await get(f"/a/worker/owner/tasks/{task['id']}/history", agent.token))["tasks"] == [new]
    async with caller.subscribe(task) as stream:
        assert await stream.next() == {"task": new}
    async with old_caller.open("tasks/resubscribe", id=task["id"]) as stream:
        assert await stream.next() == old
    calls = [
        {"jsonrpc": "2.0", "id": number, "method": method, "params": {"id": task["id"]}}
        for number, method in enumerate(["GetTask", "Nothing", "tasks/get"])
    ]
    replies = (await node.http.post(caller.path, json=calls, headers=bearer(owner.token))).json()
    assert [reply.get("result") for reply in replies] == [new, None, old]
    canceled = await caller.cancel(task)
    assert (state_of(canceled), canceled["artifacts"]) == ("canceled", new["artifacts"])


@pytest.mark.parametrize("version", ["1.0", "0.3"])
async def test_a_stream_gives_large_events_whole_and_in_order(node, owner, agent, puppet, caller, version):
    task = await caller.start()
    turn = await puppet.next()
    method = "SubscribeToTask" if version == "1.0" else "tasks/resubscribe"
    async with node.caller(owner, agent, A2A_Version=version).open(method, id=task["id"]) as stream:
        await stream.next()
        await turn.chunk("a", LONG, "b")
        await turn.finish(text=LONG)
        events = [next(iter(event.values())) if version == "1.0" else event for event in await stream.rest()]
    assert [event["artifact"]["parts"][0]["text"] for event in events if "artifact" in event] == ["a", LONG, "b"]
    assert events[-1]["status"]["message"]["parts"][0]["text"] == LONG


async def test_a_task_without_its_history_is_the_same_but_for_that(puppet, caller):
    task = await caller.start("x" * 50_000)
    for number in range(4):
        turn = await puppet.next()
        await turn.chunk(str(number), artifact=str(number % 2), append=number > 1)
        await turn.status("working", "On it", {f"key{number}": number} if number % 2 else None)
        await turn.finish("input-required", f"Question {number}")
        await caller.wait(task, "input-required")
        for _ in range(2):  # As it asks, and once it has been answered.
            whole = await caller.get(task)
            assert await caller.call("GetTask", id=task["id"], historyLength=0) | {"history": whole["history"]} == whole
            if state_of(whole) == "input-required":
                await caller.start("more", taskId=task["id"])
    assert (output_of(whole), whole["metadata"]["key1"], whole["metadata"]["key3"]) == ("0213", 1, 3)


async def test_readers_that_stall_hold_a_few_pages_each(node, owner, puppet, caller):
    task = await caller.start()
    row, _ = await produce(node, await puppet.next(), [("a", n > 0, [Part(text="x" * 12 * MIB)]) for n in range(2)])
    head = f"GET /a/worker/tasks/{task['id']} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {owner.token}\r\n\r\n"
    tracemalloc.start()
    try:
        readers = [await trio.open_tcp_stream("127.0.0.1", node.port) for _ in range(6)]
        for reader in readers:
            await reader.send_all(head.encode())
        for reader in readers:
            assert (await reader.receive_some(12)).endswith(b"200")
        held_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held_bytes < len(readers) * 6 * PAGE_BYTES <= 1.5 * row.output_bytes
    assert len(output_of(await caller.get(task))) == 24 * MIB
    for reader in readers:
        await reader.aclose()


async def test_a_reply_whose_output_is_dropped_midway_is_cut(node, owner, puppet, caller):
    await caller.start()
    row, _ = await produce(node, await puppet.next(), [("a", False, [Part(text="x" * 24 * MIB)])])
    async with node.http.stream("GET", f"/a/worker/tasks/{row.id}", headers=bearer(owner.token)) as response:
        await node.store.writer.commit([[tasks.drop_artifacts(row.number, 0)]])
        with pytest.raises(httpx.RemoteProtocolError, match="incomplete"):
            await response.aread()


async def test_a_large_reply_waits_for_room_and_a_reader_that_leaves_gives_it_back(monkeypatch, start_node):
    monkeypatch.setattr("posthouse.actors.tasks.large_replies.ROOM_BYTES", MIB)
    node = await start_node()
    owner = await node.add_person("alice")
    caller = node.caller(owner, await node.add_agent(owner, "worker"))
    task = await caller.start("x" * 24 * MIB)
    path, headers = f"/a/worker/tasks/{task['id']}", bearer(owner.token)
    assert (await node.http.head(path, headers=headers)).status_code == 200
    async with node.http.stream("GET", path, headers=headers):
        with pytest.raises(httpx.ReadTimeout):
            await node.http.get(path, headers=headers, timeout=0.3)
    assert await caller.get(task) == task


async def test_a_page_of_tasks_ends_early_when_their_status_messages_are_large(monkeypatch, puppet, caller):
    monkeypatch.setattr("posthouse.wire.paging.PAGE_BYTES", 250_000)
    for _ in range(4):
        task = await caller.start()
        await (await puppet.next()).finish(text="x" * 100_000)
        await caller.wait(task, "completed")
    first = await caller.call("ListTasks")
    second = await caller.call("ListTasks", pageToken=first["nextPageToken"])
    assert [len(page["tasks"]) for page in (first, second)] == [3, 1]


async def test_the_pull_inbox_gives_a_large_message_whole_and_mcp_gives_its_start(node, owner, agent):
    async with model_of(node, owner.token) as sender, model_of(node, agent.token) as recipient:
        task = await sender.call("send_task", to="worker", text=LONG, idempotencyKey="k", waitSeconds=0)
        inbox = await node.http.get("/a/worker/owner/inbox", headers=bearer(agent.token))
        assert "Content-Length" not in inbox.headers
        assert inbox.json()["tasks"][0]["message"]["parts"] == [{"text": LONG}]
        (received,) = (await recipient.call("read_mailbox"))["tasks"]
        assert (received["text"], received["textIsCut"]) == (LONG[:MAX_OUTPUT_CHARACTERS], True)
        reply = {"text": LONG, "artifact": True}
        await node.http.post(f"/a/worker/owner/tasks/{task['id']}/reply", json=reply, headers=bearer(agent.token))
        report = await sender.call("get_task", taskId=task["id"])
        assert (report["output"], report["outputIsCut"]) == (LONG[:MAX_OUTPUT_CHARACTERS], True)


async def test_a_workspaces_large_pushes_wait_for_room_and_its_small_ones_pass(monkeypatch, start_node, nursery):
    monkeypatch.setattr("posthouse.actors.tasks.push.courier.ROOM_BYTES", MIB)
    node, receiver = await start_node(LOOPBACK), await start_receiver(nursery)
    owner = await node.add_person("alice")
    caller = node.caller(owner, await node.add_agent(owner, "worker"), A2A_Version="0.3")
    receiver.hold()
    for text in (LONG, LONG, LONG, "small"):
        configuration = {"blocking": False, "pushNotificationConfig": {"url": receiver.url}}
        task = await caller.call("message/send", message=message(text, role="user"), configuration=configuration)
        await caller.call("tasks/cancel", id=task["id"])
    await eventually(lambda: len(receiver.requests) > 1 and any(b"small" in one.body for one in receiver.requests))
    assert len(receiver.requests) == 2
    receiver.release()
    await eventually(lambda: len({one.json["id"] for one in receiver.requests}) == 4)
