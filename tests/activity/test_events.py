import random

import pytest
import trio

from posthouse.actors.activity import live
from posthouse.actors.activity.log import ActivityLog
from posthouse.actors.identity.directory import DIRECTORY, Directory
from posthouse.providers.agents.echo import Echo
from posthouse.routes.activity import activity as activity_routes
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.errors import OutcomeUnknown
from posthouse.storage.connection import Write
from posthouse.wire.settings import Site
from tests.support.node import eventually
from tests.support.puppet import Puppet
from tests.support.watching import Dashboard


class NoteForTest(ActorMessage[None]):
    log: ActivityLog
    workspace_id: str
    count: int
    fails: bool


@handler
def note_for_test(directory: Directory, message: NoteForTest, change: Change) -> None:
    for _ in range(message.count):
        message.log.record(change, [message.workspace_id], "note", "lost" if message.fails else "kept", data={"n": 1})
    if message.fails:
        change.write(Write("nonsense"))


class RevokeAllForTest(ActorMessage[None]):
    pass


@handler
def revoke_all_for_test(directory: Directory, message: RevokeAllForTest, change: Change) -> None:
    change.write(Write("DELETE FROM credentials"))


def workspace_id(node):
    return node.db.value("SELECT id FROM workspaces")


async def note(node, count=1, fails=False):
    await node.system.ask(DIRECTORY, NoteForTest(node.wiring.get(ActivityLog), workspace_id(node), count, fails))


@pytest.mark.faults
async def test_readers_that_keep_reconnecting_see_every_committed_entry_once(node, owner):
    agent = await node.add_agent(owner, "echo")
    await node.connect(agent, Echo())
    board, caller, seen = Dashboard(node, owner), node.caller(owner, agent), [[], [], []]

    async def read(entries, chance):
        while not any(entry["summary"] == "kept" for entry in entries):
            headers = {"Last-Event-ID": str(entries[-1]["seq"])} if entries else None
            async with board.events(headers, since=0) as events:
                wanted = chance.randint(1, 60)
                await events.until(lambda e, n=wanted: len(e.entries) >= n or "kept" in str(e.entries[-1:]))
            entries += events.entries

    async def work():
        for _ in range(15):
            await caller.send()
        with pytest.raises(OutcomeUnknown):
            await note(node, 3, fails=True)

    async with trio.open_nursery() as readers:
        for seed, entries in enumerate(seen):
            readers.start_soon(read, entries, random.Random(seed))
        async with trio.open_nursery() as workers:
            for _ in range(4):
                workers.start_soon(work)
        await note(node)
    log = await board.log()
    assert [entry["seq"] for entry in log] == list(range(1, 2 + 60 * 5 + 1 + 1))
    assert seen == [log] * 3


async def test_a_stream_starts_from_now_and_resumes_after_a_restart(node, owner):
    board = Dashboard(node, owner)
    await note(node, 2)
    async with board.events() as fresh, board.events(since=999) as from_the_future:
        await note(node)
        assert [entry["seq"] for entry in await fresh.through(3)] == [3]
        assert await from_the_future.through(3) == fresh.entries
    await node.restart()
    await note(node, 1200)
    async with board.events({"Last-Event-ID": "3"}) as events:
        await note(node, 1200)
        assert [entry["seq"] for entry in await events.through(2403)] == list(range(4, 2404))
    assert (await board.http.get("/api/events", headers={"Last-Event-ID": "x"})).status_code == 400


async def test_a_slow_reader_catches_up_from_the_store(node, owner):
    news = node.wiring.get(live.Live).follow(workspace_id(node), 0, None)
    await note(node)
    await anext(news)
    await note(node, 2 * live.READER_BACKLOG_ENTRIES)
    await eventually(lambda: not node.wiring.get(ActivityLog).listeners)  # It has been dropped.
    seqs = []
    while len(seqs) < 2 * live.READER_BACKLOG_ENTRIES:
        seqs += [entry.seq for page in (await anext(news))[1] for entry in page.entries]
    await news.aclose()
    assert seqs == list(range(2, len(seqs) + 2))
    await eventually(lambda: node.system.statistics().kinds["feed"].active == 0)


async def test_an_event_is_encoded_once_for_all_readers(node, owner, monkeypatch):
    board, frame, framed = Dashboard(node, owner), activity_routes.frame, []
    async with board.events() as one, board.events() as two, board.events() as three:
        for seq, count in ((1, 1), (11, 10)):
            await note(node, count)
            for events in (one, two, three):
                await events.through(seq)
            if seq == 1:
                monkeypatch.setattr(activity_routes, "frame", lambda *parts: framed.append(parts) or frame(*parts))
    assert len(framed) == 10


async def test_a_runs_text_streams_whole_to_a_reader_who_joins_late(node, owner):
    agent, puppet, board = await node.add_agent(owner, "writer"), Puppet(), Dashboard(node, owner)
    await node.connect(agent, puppet)
    caller = node.caller(owner, agent)
    task, turn = await caller.start(), await puppet.next()
    await caller.start()
    other = await puppet.next()
    await turn.chunk("Once ", "upon ")

    def text(events):
        return "".join(chunk["text"] for chunk in events.chunks)

    async with board.events(run=task["id"]) as events, board.events() as plain:
        await events.until(lambda _: text(events) == "Once upon ")
        await other.chunk("not ", "this")
        await turn.chunk("a time")
        await events.until(lambda _: text(events) == "Once upon a time")
        await turn.chunk(*"." * 1000)
        await turn.finish()
        for reader in (events, plain):
            await reader.until(lambda e: any(entry["state"] == "TASK_STATE_COMPLETED" for entry in e.entries))
    assert text(events) == "Once upon a time" + "." * 1000
    assert [chunk["append"] for chunk in events.chunks] == [False] + [True] * (len(events.chunks) - 1)
    assert len(events.chunks) < 500
    assert plain.chunks == []


async def test_a_silent_stream_beats_and_ends_when_its_session_does(start_node):
    node = await start_node(Site(heartbeat_s=0.05))
    owner = await node.add_person("alice")
    board = Dashboard(node, owner)
    board.http = await node.sign_in(owner)
    async with board.events(workspace="alice") as events:
        assert await events.until(lambda _: events.heartbeats > 3)
        await node.system.ask(DIRECTORY, RevokeAllForTest())
        assert not await events.until(lambda _: False)
