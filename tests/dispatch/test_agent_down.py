"""An agent that is down or restarting costs its tasks nothing."""

import pytest
import trio
import trio.testing

from posthouse.actors.dispatch.dispatcher import Deadlines
from posthouse.providers.agents.backend import NotReached, TurnLost, status
from posthouse.providers.agents.command import Command
from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.web_service import WebService
from posthouse.wire.a2a.states import State
from tests.support.a2a import output_of, reason_of, state_of
from tests.support.credits import ok
from tests.support.local_server import LocalServer
from tests.support.node import bearer, eventually
from tests.support.processes import free_port
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK
from tests.support.relay import Relay
from tests.support.scripted_agent import ScriptedAgent


class Failing(Echo):
    """Shows its card, and raises each of `errors` in turn before it works."""

    def __init__(self, *errors):
        self.errors, self.texts = list(errors), []

    async def run(self, delivery, emit):
        self.texts.append(delivery.request.message.parts[0].text)
        if self.errors:
            raise self.errors.pop(0)
        await super().run(delivery, emit)


async def shown(node, owner, handle="worker"):
    listed = ok(await node.http.get("/api/addresses", headers=bearer(owner.token)))
    return next(address for address in listed["addresses"] if address["handle"] == handle)


async def test_tasks_wait_while_a_web_service_is_down_and_the_address_says_why(node, owner, agent, caller, nursery):
    port, service = free_port(), LocalServer(nursery)
    service.handle = lambda visit: visit.reply(b"done")
    await node.connect(agent, WebService(node.client(), f"http://127.0.0.1:{port}", {}))
    tasks = [await caller.start() for _ in range(6)]
    address = await shown(node, owner)
    assert (address["online"], bool(address["unreachable"]), address["stats"]["waiting"]) == (False, True, 6)
    detail = ok(await node.http.get(f"/api/tasks/{tasks[0]['id']}", headers=bearer(owner.token)))
    assert detail["progress"]["reason"] == "Queued: @worker cannot be reached for now."

    await Relay(int(service.url.rpartition(":")[2])).start(nursery, port)
    assert [output_of(await caller.wait(task, "completed")) for task in tasks] == ["done"] * 6
    assert (await shown(node, owner))["online"]


async def test_a_turn_that_never_arrived_keeps_its_place_and_uses_no_attempt(node, agent, caller, monkeypatch):
    monkeypatch.setattr("posthouse.providers.agents.worker.SLOWEST_PROBE_S", 0.01)
    tasks, backend = [await caller.start(text) for text in "ab"], Failing(*[NotReached("Down.")] * 9)
    await node.connect(agent, backend, capacity=1)
    await caller.wait(tasks[1], "completed")
    assert (backend.texts, state_of(await caller.get(tasks[0]))) == (["a"] * 10 + ["b"], "completed")


@pytest.mark.parametrize(("cuts", "state"), [(5, "completed"), (6, "failed")])
async def test_a_turn_that_is_cut_off_uses_an_attempt(node, agent, caller, cuts, state):
    await node.connect(agent, Failing(*[TurnLost("It hung up.")] * cuts))
    task = await caller.send()
    assert state_of(task) == state
    assert state == "completed" or "It hung up." in reason_of(task)


async def test_an_endpoint_is_online_only_once_it_has_answered(start_node, nursery):
    node, port = await start_node(LOOPBACK), free_port()
    owner = await node.add_person("alice")
    done = {"task": {"id": "theirs", "status": {"state": "TASK_STATE_COMPLETED"}}}
    far, url = ScriptedAgent(nursery, done, streaming=False), f"http://127.0.0.1:{port}"
    caller = node.caller(owner, await node.add_agent(owner, "near", endpoint=url))
    task = await caller.start()

    async def cause():
        return (await shown(node, owner, "near"))["unreachable"]

    await eventually(cause)
    assert not (await shown(node, owner, "near"))["online"]
    await Relay(int(far.url.rpartition(":")[2])).start(nursery, port)
    await caller.wait(task, "completed")
    assert (await shown(node, owner, "near"))["online"]


@pytest.mark.parametrize("pass_token", [False, True])
async def test_a_server_gets_the_task_token_only_when_asked(node, agent, caller, nursery, pass_token):
    service = LocalServer(nursery)
    await node.connect(agent, WebService(node.client(), service.url, {}), pass_token=pass_token)
    await caller.send()
    assert service.visits[-1].headers.get("posthouse-token", "").startswith("lgt_") == pass_token


async def test_a_draining_tunnel_finishes_what_it_can_and_gives_back_the_rest(node, agent, caller):
    old, new = Puppet(), Puppet()
    tunnel = await node.connect(agent, old)
    quick, slow = await caller.start("quick"), await caller.start("slow")
    turns = [await old.next(), await old.next()]
    tunnel.stop(drain_s=1.5)
    await trio.testing.wait_all_tasks_blocked()
    await caller.start("late")
    await turns[0].finish()
    await caller.wait(quick, "completed")
    await node.connect(agent, new)
    assert [(await new.next()).text for _ in range(2)] == ["late", "slow"]
    assert (len(old.turns), state_of(await caller.get(slow))) == (2, "submitted")


async def test_a_live_command_is_not_failed_for_silence(start_node):
    node = await start_node(Deadlines(silence_deadline_s=0.1))
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "quiet")
    await node.connect(agent, Command("sleep 0.6; echo done", node.url), watches_agent=True)
    assert output_of(await node.caller(owner, agent).send()) == "done\n"


async def test_a_step_of_the_wall_clock_is_no_silence(node, agent, caller, monkeypatch):
    await node.connect(agent, puppet := Puppet())
    task, turn = await caller.start(), await puppet.next()
    await turn.status("working")
    await caller.wait(task, "working")
    now_ms = node.clock.now_ms
    monkeypatch.setattr(node.clock, "now_ms", lambda: now_ms() + 2 * 3_600_000)
    await caller.start("wakes the timers")
    await trio.sleep(1.2)
    await turn.finish()
    await caller.wait(task, "completed")


async def test_the_timeout_pauses_while_a_task_waits_on_its_child(node, owner, agent, caller):
    helper = await node.add_agent(owner, "helper")
    await node.connect(agent, puppet := Puppet(), timeout_s=1)
    task, turn = await caller.start(), await puppet.next()
    child = await node.caller(turn.delivery, helper).start()
    await trio.sleep(1.3)
    assert not turn.withdrawn.is_set()
    await node.caller(turn.delivery, helper).cancel(child)
    assert "(--timeout)" in reason_of(await caller.wait(task, "failed"))


async def test_the_ceiling_on_waiting_tasks_holds_and_brings_no_deadlock(node, agent, caller):
    waiting, most = [0, 0, 0], [0, 0, 0]

    class Recursive(Echo):
        async def run(self, delivery, emit):
            if (depth := int(delivery.request.message.parts[0].text)) < 3:
                waiting[depth] += 1
                most[depth] = max(most[depth], waiting[depth])
                await node.caller(delivery, agent).send(str(depth + 1))
                waiting[depth] -= 1
            await super().run(delivery, emit)

    tasks = [await caller.start("0") for _ in range(8)]
    await node.connect(agent, Recursive(), capacity=1, max_waiting=2)
    for task in tasks:
        await caller.wait(task, "completed")
    assert max(most) == 2


async def test_an_agent_that_names_its_own_conversation_gets_that_name_back(node, agent, caller):
    await node.connect(agent, puppet := Puppet())
    task, turn = await caller.start(), await puppet.next()
    event = status(State.COMPLETED)
    event.status_update.context_id = "theirs"
    await turn.emit(event)
    await caller.wait(task, "completed")
    await node.restart()
    await caller.start(contextId=task["contextId"])
    assert (await puppet.next()).message.context_id == "theirs"
