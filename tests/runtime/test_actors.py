"""The runtime alone, on a journal that the test can hold up or break."""

import itertools
import random
from collections import Counter
from contextlib import nullcontext

import pytest
import trio
import trio.testing

from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.cell import RESTART_BUDGET, RESTART_WINDOW_S
from posthouse.runtime.change import Change
from posthouse.runtime.clock import Clock
from posthouse.runtime.context import precondition
from posthouse.runtime.errors import OutcomeUnknown, Overloaded
from posthouse.runtime.journal import Letter, LetterReceived, SetAside, StoreFailed, TimerCanceled
from posthouse.runtime.subscriptions import Dropped, Subscription, Topic
from posthouse.runtime.system import ActorSystem
from posthouse.runtime.wiring import Wiring

pytestmark = pytest.mark.faults


class No(Exception):
    pass


class TrioClock(Clock):
    def now_ms(self):
        return int(trio.current_time() * 1000)


class Disk:
    def __init__(self):
        self.lists, self.mail, self.aside, self.loads = {}, {}, [], Counter()
        self.commits, self.flush_s, self.failures = 0, 0.01, 0
        self._ids = itertools.count(1)

    async def commit(self, changes):
        await trio.sleep(self.flush_s)
        if self.failures:
            self.failures -= 1
            raise StoreFailed("disk full")
        self.commits += 1
        for record in itertools.chain.from_iterable(changes):
            match record:
                case Letter():
                    record.id = next(self._ids)
                    self.mail[record.id] = record
                case LetterReceived(letter_id):
                    del self.mail[letter_id]
                case TimerCanceled(_, key, timer):
                    self.mail = {i: one for i, one in self.mail.items() if (one.key, one.timer) != (key, timer)}
                case SetAside(letter_id, reason):
                    self.aside.append((self.mail.pop(letter_id), reason))
                case (key, item):
                    self.lists.setdefault(key, []).append(item)
        return [None] * len(changes)

    snapshot = nullcontext

    def letters(self, kind, key, now_ms, limit):
        return [one for one in self.mail.values() if one.key == key and one.due_ms <= now_ms][:limit]

    def due(self, after, now_ms, limit):
        found = sorted((one.due_ms, one.id, one.kind, one.key) for one in self.mail.values())
        return [entry for entry in found if entry[:2] > after and entry[0] <= now_ms][:limit]


class Notebook(Actor):
    kind = "notebook"
    mailbox_capacity = 100
    batch_limit = 20
    transient = ("topic",)

    def __init__(self, key: str, disk: Disk):
        super().__init__(key)
        disk.loads[key] += 1
        self.items, self.topic = list(disk.lists.get(key, [])), Topic()

    def linger_s(self):
        return float("inf") if self.topic.readers else 2

    def close(self):
        self.topic.close()


class Jot(ActorMessage[list[object]]):
    item: object


@handler
def jot(notebook: Notebook, message: Jot, change: Change) -> list[object]:
    change.write((notebook.key, message.item))
    change.after(notebook.topic.publish, message.item)
    notebook.items.append(message.item)
    if message.item == "refuse":
        raise No
    if message.item == "crash":
        raise RuntimeError("boom")
    return list(notebook.items)


class Script(ActorMessage[list[object]]):
    action: object


@handler
def script(notebook: Notebook, message: Script, change: Change) -> list[object]:
    message.action(notebook, change)
    return list(notebook.items)


@pytest.fixture
def disk():
    return Disk()


def new_system(disk):
    wiring = Wiring()
    wiring.provide(Disk, disk)
    wiring.provide(Clock, TrioClock())
    return ActorSystem(disk, wiring, [Notebook], No)


@pytest.fixture
async def system(nursery, disk):
    system = new_system(disk)
    await nursery.start(system.run)
    return system


async def outcomes(system, key, items):
    """Asks in order, all before the actor's next turn."""
    results = {}

    async def ask(position, item):
        try:
            results[position] = await system.ask(key, Jot(item))
        except Exception as error:
            results[position] = type(error)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(system.ask, key, Script(lambda notebook, change: change.write(("holding up", key))))
        for position, item in enumerate(items):
            await trio.testing.wait_all_tasks_blocked()
            nursery.start_soon(ask, position, item)
    return [results[position] for position in range(len(items))]


async def test_nothing_leaves_an_actor_before_its_commit(autojump_clock, system, disk, nursery):
    with Subscription(10) as events:
        await system.ask("a", Script(lambda notebook, change: change.after(notebook.topic.attach, events)))
        disk.flush_s, started = 5, trio.current_time()
        nursery.start_soon(system.ask, "a", Jot(1))
        assert await events.take() == [1]
    assert disk.lists == {"a": [1]}
    assert trio.current_time() - started == 5


async def test_a_mailbox_is_one_batch_and_actors_share_a_commit(autojump_clock, system, disk):
    replies = await system.ask_all([(key, Jot(item)) for key in "ab" for item in range(10)])
    assert replies[-1] == list(range(10))
    assert disk.commits <= 2


async def test_a_refusal_leaves_nothing_of_its_message_and_costs_its_batch_one_reload(autojump_clock, system, disk):
    with Subscription(10) as events:
        await system.ask("a", Script(lambda notebook, change: change.after(notebook.topic.attach, events)))
        assert await outcomes(system, "a", [1, "refuse", 2, "refuse"]) == [[1], No, [1, 2], No]
        assert (await system.ask("a", Jot(3)), await events.take()) == ([1, 2, 3], [1, 2, 3])
    assert (disk.lists["a"], disk.loads["a"]) == ([1, 2, 3], 2)


async def test_a_precondition_is_checked_when_its_message_is_handled(autojump_clock, system, disk, nursery):
    allowed = [True]

    def check():
        if not allowed[0]:
            raise No

    nursery.start_soon(system.ask, "a", Jot(1))
    await trio.testing.wait_all_tasks_blocked()
    precondition.set(check)
    nursery.start_soon(system.ask, "b", Script(lambda *_: allowed.insert(0, False)))
    with pytest.raises(No):
        await system.ask("a", Jot(2))
    precondition.set(None)
    assert (disk.lists["a"], disk.loads["a"]) == ([1], 1)


@pytest.mark.parametrize("hook", ["close", "linger_s"])
async def test_no_hook_of_an_actor_can_end_the_system(autojump_clock, system, disk, monkeypatch, hook):
    with monkeypatch.context() as patch:
        patch.setattr(Notebook, hook, lambda _: 1 / 0)
        await system.ask("a", Jot(1))
        disk.failures = 1
        with pytest.raises(OutcomeUnknown):
            await system.ask("a", Jot("lost"))
        await trio.sleep(5)
    assert await system.ask("a", Jot(2)) == [1, 2]


async def test_what_a_handler_claimed_is_given_back_unless_it_commits(autojump_clock, system, disk):
    undone = []

    def claim(name, error=None):
        def action(notebook, change):
            change.write(("a", name))
            change.on_rollback(undone.append, name)
            if error:
                raise error

        return "a", Script(action)

    for name, error, disk.failures in (
        ("kept", None, 0),
        ("refused", No, 0),
        ("crashed", KeyError, 0),
        ("lost", None, 1),
    ):
        await system.ask_each([claim(name, error)])
    assert (undone, disk.lists["a"]) == (["refused", "crashed", "lost"], ["kept"])


async def test_a_crash_fails_only_its_own_message_and_restarts_from_the_store(autojump_clock, system, disk):
    await system.ask("b", Jot("kept"))
    assert await outcomes(system, "a", [1, "crash", 2]) == [[1], OutcomeUnknown, [1, 2]]
    assert await system.ask("b", Jot("more")) == ["kept", "more"]
    assert (disk.lists["a"], disk.loads["b"]) == ([1, 2], 1)
    assert system.statistics().kinds["notebook"].restarts == 2


async def test_an_actor_past_its_restart_budget_is_paused_and_recovers(autojump_clock, system):
    for _ in range(RESTART_BUDGET):
        with pytest.raises(OutcomeUnknown):
            await system.ask("a", Jot("crash"))
    with pytest.raises(Overloaded, match="keeps crashing"):
        await system.ask("a", Jot(1))
    assert await system.ask("b", Jot(1)) == [1]
    await trio.sleep(RESTART_WINDOW_S + 1)
    assert await system.ask("a", Jot(1)) == [1]


async def test_a_full_mailbox_sheds_load(autojump_clock, system):
    results = await outcomes(system, "a", range(105))
    assert results[99:] == [list(range(100))] + [Overloaded] * 5


async def test_a_timed_out_ask_still_takes_effect(autojump_clock, system, disk):
    disk.flush_s = 5
    with pytest.raises(OutcomeUnknown):
        await system.ask("a", Jot(1), timeout_s=1)
    await system.settle()
    assert disk.lists["a"] == [1]


async def test_a_failed_commit_reloads_the_state_and_drops_readers(autojump_clock, system, disk):
    with Subscription(10) as events:
        await system.ask("a", Script(lambda notebook, change: change.after(notebook.topic.attach, events)))
        disk.failures = 1
        with pytest.raises(OutcomeUnknown):
            await system.ask("a", Jot("lost"))
        with pytest.raises(Dropped):
            await events.take()
    assert await system.ask("a", Jot(1)) == [1]


async def test_an_idle_actor_retires_and_comes_back_whole(autojump_clock, system, disk):
    await system.ask("a", Jot(1))
    await trio.sleep(4)
    assert system.statistics().kinds["notebook"].active == 0
    assert await system.ask("a", Jot(2)) == [1, 2]


@pytest.mark.parametrize("seed", range(5))
async def test_durable_messages_apply_once_and_in_order_whatever_fails(autojump_clock, disk, seed):
    chance, sent = random.Random(seed), []
    for _ in range(8):
        system = new_system(disk)
        async with trio.open_nursery() as nursery:
            await nursery.start(system.run)
            for _ in range(chance.randrange(1, 6)):
                numbers = range(len(sent), len(sent) + chance.randrange(1, 150))
                disk.failures = chance.choice([0, 0, 2])
                try:
                    await system.ask("a", Script(lambda _, change, n=numbers: [change.send("b", Jot(i)) for i in n]))
                    sent += numbers
                except OutcomeUnknown:
                    pass
                await trio.sleep(chance.choice([0, 0.015, 3]))
            nursery.cancel_scope.cancel()
    async with trio.open_nursery() as nursery:
        await nursery.start(new_system(disk).run)
        await trio.sleep(10)
        nursery.cancel_scope.cancel()
    assert sent and disk.lists["b"] == sent
    assert not disk.mail


@pytest.mark.parametrize("poison", ["crash", "refuse"])
async def test_a_durable_message_that_keeps_failing_is_set_aside(autojump_clock, system, disk, poison):
    await system.ask("a", Script(lambda _, change: [change.send("b", Jot(item)) for item in (1, poison, 2)]))
    await trio.sleep(1)
    assert disk.lists["b"] == [1, 2]
    assert [poison.encode() in letter.body for letter, _ in disk.aside] == [True]


async def test_timers_fire_after_retirement_unless_canceled(autojump_clock, system, disk):
    def set_timers(notebook, change):
        change.set_timer("soon", change.now_ms + 60_000, Jot("rang"))
        change.set_timer("never", change.now_ms + 30_000, Jot("canceled"))

    await system.ask("a", Script(set_timers))
    await system.ask("a", Script(lambda _, change: change.cancel_timer("never")))
    await trio.sleep(59)
    assert (disk.lists, system.statistics().kinds["notebook"].active) == ({}, 0)
    await trio.sleep(2)
    assert disk.lists == {"a": ["rang"]}


async def test_a_crashing_job_restarts_its_actor_and_cancels_its_other_jobs(autojump_clock, system, disk):
    ended = []

    async def wait():
        try:
            await trio.sleep_forever()
        finally:
            ended.append(True)

    async def crash():
        await trio.sleep(60)
        raise RuntimeError("boom")

    await system.ask("a", Script(lambda _, change: (change.start(wait), change.start(crash))))
    await trio.sleep(59)
    assert (ended, disk.loads["a"]) == ([], 1)
    await trio.sleep(2)
    assert (ended, disk.loads["a"]) == ([True], 2)


async def test_a_snapshot_and_its_events_meet_exactly(autojump_clock, system):
    with Subscription(100) as events:
        watch = Script(lambda notebook, change: change.after(notebook.topic.attach, events))
        _, snapshot, _, _ = await system.ask_all([("a", Jot(1)), ("a", watch), ("a", Jot(2)), ("a", Jot(3))])
        assert (snapshot, await events.take()) == ([1], [2, 3])


async def test_a_reader_that_falls_behind_is_dropped_alone():
    topic, slow, quick = Topic(), Subscription(3), Subscription(3)
    topic.attach(slow)
    topic.attach(quick)
    for number in range(5):
        topic.publish(number)
        assert await quick.take() == [number]
    assert topic.readers == {quick}
    with pytest.raises(Dropped):
        await slow.take()


def test_a_handler_must_return_what_its_message_promises():
    class Promise(ActorMessage[int]):
        pass

    def breaks_it(notebook: Notebook, message: Promise, change: Change) -> str: ...

    with pytest.raises(TypeError, match="promises"):
        handler(breaks_it)
