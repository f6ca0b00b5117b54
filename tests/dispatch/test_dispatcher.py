"""Queues, pools, leases and resumption."""

import random

import pytest
import trio

from posthouse.actors.dispatch.dispatcher import Deadlines
from posthouse.providers.agents.echo import Echo
from posthouse.wire.a2a.metadata import LINKS
from posthouse.wire.settings import Limits
from tests.support.a2a import RpcError, fold, output_of, reason_of, state_of
from tests.support.node import eventually
from tests.support.puppet import Puppet
from tests.support.relay import Relay


async def vanish(node, agent, tunnel):
    sessions = (await node.presence(agent)).sessions
    tunnel.scope.cancel()

    async def is_gone():
        return (await node.presence(agent)).sessions < sessions

    await eventually(is_gone)


async def test_queued_tasks_go_oldest_first_within_capacity(node, agent, caller):
    for number in range(6):
        await caller.start(str(number))
    await node.restart()
    puppet = Puppet()
    await node.connect(agent, puppet, capacity=1)
    for number in range(6):
        turn = await puppet.next()
        await trio.sleep(0.02)
        assert (turn.text, len(puppet.turns)) == (str(number), number + 1)
        await turn.finish("input-required" if number % 2 else "completed")


async def test_the_freest_worker_wins_but_a_later_turn_goes_back_to_its_own(node, agent, caller):
    small, large = Puppet(), Puppet()
    await node.connect(agent, small, capacity=1)
    await node.connect(agent, large, capacity=3)
    tasks = [await caller.start(str(number)) for number in range(4)]
    await eventually(lambda: (len(small.turns), len(large.turns)) == (1, 3))
    assert [turn.text for turn in large.turns[:2]] == ["0", "1"]

    asked = tasks[int(small.turns[0].text)]
    await small.turns[0].finish("input-required", "?")
    for turn in large.turns:
        await turn.finish()
    await caller.wait(asked, "input-required")
    await caller.start("answer", taskId=asked["id"])
    await eventually(lambda: small.turns[-1].text == "answer")


@pytest.mark.parametrize("seed", range(3))
async def test_cut_connections_lose_and_repeat_nothing(node, agent, caller, nursery, seed):
    chance, puppet, relay = random.Random(seed), Puppet(), await Relay(node.port).start(nursery)
    await node.connect(agent, puppet, via_port=relay.port)
    async with caller.stream() as stream:
        turn = await puppet.next()
        for number in range(60):
            await turn.chunk(f"{number} ")
            await trio.sleep(chance.choice([0, 0.002, 0.02]))
            if number in (5, 30):
                relay.drops_replies = True  # Events arrive, and their acknowledgements do not.
            elif number in (12, 50):
                relay.cut()
                relay.drops_replies = False
        await turn.finish()
        assert fold(await stream.rest()) == "".join(f"{number} " for number in range(60))
    assert len(puppet.turns) == 1


async def test_a_delivery_that_was_lost_on_the_way_is_sent_again_as_the_same_attempt(node, agent, caller, nursery):
    puppet, relay = Puppet(), await Relay(node.port).start(nursery)
    await node.connect(agent, puppet, via_port=relay.port)
    relay.drops_replies = True
    await caller.start()
    await eventually(lambda: node.db.value("SELECT phase = 'leased' FROM tasks"))
    await trio.sleep(0.1)
    relay.cut()
    relay.drops_replies = False
    assert (await puppet.next()).delivery.attempt == 1


async def test_a_worker_that_stays_away_loses_its_task_and_its_artifacts(node, agent, caller, nursery):
    first, second, relay = Puppet(), Puppet(), await Relay(node.port).start(nursery)
    await node.connect(agent, first, via_port=relay.port)
    async with caller.stream() as stream:
        stale = await first.next()
        await stale.chunk("stale ", artifact="draft")
        await stream.until(lambda seen: fold(seen) == "stale ")
        await node.connect(agent, second)
        relay.refuses = True
        relay.cut()
        await trio.sleep(0.7)
        assert not second.turns
        node.clock.skip(30)

        fresh = await second.next()
        assert (fresh.message.message_id, fresh.delivery.attempt) == (stale.message.message_id, 2)
        await stale.chunk("too late", artifact="draft")
        relay.refuses = False
        await eventually(stale.withdrawn.is_set)
        await fresh.chunk("fresh")
        await fresh.finish()
        events = await stream.rest()
    assert (fold(events), sum("task" in event for event in events)) == ("fresh", 2)
    assert output_of(await caller.get(events[0]["task"])) == "fresh"


async def test_the_grace_period_starts_afresh_when_the_node_restarts(node, agent, caller):
    puppet = Puppet()
    tunnel = await node.connect(agent, puppet)
    await caller.start()
    await puppet.next()
    await node.stop()
    tunnel.scope.cancel()
    node.clock.skip(3600)
    await node.start()
    await node.connect(agent, puppet)
    await trio.sleep(0.7)
    assert len(puppet.turns) == 1
    node.clock.skip(30)
    assert (await puppet.next()).delivery.attempt == 2


async def test_a_task_is_delivered_again_at_most_five_times(start_node):
    node, puppet = await start_node(Deadlines(lease_grace_s=0)), Puppet()
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "worker")
    caller = node.caller(owner, agent)
    task = await caller.start()
    for _ in range(6):
        tunnel = await node.connect(agent, puppet)
        await puppet.next()
        await vanish(node, agent, tunnel)
    assert "delivered 6 times" in reason_of(await caller.wait(task, "failed"))


async def test_a_tunnel_that_stops_gives_its_tasks_back_at_once(node, agent, caller):
    puppet = Puppet()
    tunnel = await node.connect(agent, puppet)
    task = await caller.start()
    await puppet.next()
    await node.connect(agent, Echo())
    tunnel.stop()
    with trio.fail_after(10):
        await caller.wait(task, "completed")


async def test_a_cancel_reaches_a_worker_that_was_away(node, agent, caller, nursery):
    puppet, relay = Puppet(), await Relay(node.port).start(nursery)
    await node.connect(agent, puppet, via_port=relay.port)
    task, turn = await caller.start(), await puppet.next()
    await turn.status("working")
    await caller.wait(task, "working")
    relay.refuses = True
    relay.cut()
    await caller.cancel(task)
    relay.refuses = False
    await eventually(lambda: puppet.canceled and turn.withdrawn.is_set())


async def test_deadlines_for_queueing_and_silence(node, owner):
    agent, puppet = await node.add_agent(owner, "timed", queueDeadlineSeconds=600, silenceDeadlineSeconds=60), Puppet()
    await node.connect(agent, puppet, capacity=1)
    caller = node.caller(owner, agent)
    asking = await caller.start()
    await (await puppet.next()).finish("input-required", "?")
    talking, queued = await caller.start(), await caller.start()
    turn = await puppet.next()
    for step in range(1, 14):
        node.clock.skip(50)
        await turn.chunk(".")
        await eventually(lambda n=step: node.db.value("SELECT count(*) FROM task_events WHERE kind = 'artifact'") == n)
    assert reason_of(await caller.wait(queued, "failed")) == "No worker took the task within 600 s."
    node.clock.skip(61)
    assert reason_of(await caller.wait(talking, "failed")) == "The agent said nothing for 60 s."
    assert state_of(await caller.get(asking)) == "input-required"


async def test_a_full_queue_refuses_with_its_limit(start_node):
    node = await start_node(Limits(max_queued_tasks=2))
    owner = await node.add_person("alice")
    caller = node.caller(owner, await node.add_agent(owner, "worker"))
    first, _ = await caller.start(), await caller.start()
    with pytest.raises(RpcError, match=r"the limit is 2 \(--max-queued-tasks\)") as error:
        await caller.start()
    assert error.value.status == 429
    await caller.cancel(first)
    await caller.start()


async def test_a_chain_a_b_a_at_capacity_one_completes(node, owner, agent, caller):
    helper, a, b = await node.add_agent(owner, "helper"), Puppet(), Puppet()
    await node.connect(agent, a, capacity=1)
    await node.connect(helper, b, capacity=1)
    root, outer = await caller.start(), await a.next()
    assert outer.delivery.headers == {"Lagrange-Task": root["id"], "Lagrange-Sender": "alice"}
    child = await node.caller(agent, helper, Lagrange_Task=root["id"]).start()
    middle = await b.next()
    await node.caller(helper, agent, Lagrange_Task=child["id"]).start()
    for turn in (await a.next(), middle, outer):
        await turn.finish()
    root = await caller.wait(root, "completed")
    assert root["metadata"][LINKS] == {"agentUrl": f"{node.url}/a/helper", "taskId": child["id"]}
    assert node.db.rows("SELECT run_id, depth FROM tasks") == [(root["id"], depth) for depth in range(3)]


async def test_cancelling_a_task_cancels_what_it_delegated_and_nothing_else(node, owner, agent, caller):
    helper = await node.add_agent(owner, "helper")
    root = await caller.start()
    as_agent, as_helper = (node.caller(sender, helper, Lagrange_Task=root["id"]) for sender in (agent, helper))
    child, stranger = await as_agent.start(), await as_helper.start()
    await caller.cancel(root)
    await as_agent.wait(child, "canceled")
    await as_agent.wait(await as_agent.start(), "canceled")
    assert state_of(await as_helper.get(stranger)) == "submitted"


async def test_a_sender_from_outside_does_not_learn_of_inner_delegations(node, owner):
    front, inner = await node.add_agent(owner, "front", access="public"), await node.add_agent(owner, "inner")
    outsider = node.caller(await node.add_person("bob"), front)
    root = await outsider.start()
    await node.caller(front, inner, Lagrange_Task=root["id"]).start()
    await eventually(lambda: node.db.value("SELECT sum(open_children) FROM tasks"))
    assert await outsider.get(root) == root
