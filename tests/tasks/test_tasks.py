"""The life of a task, as its sender sees it."""

import json

import pytest
import trio

from posthouse.actors.tasks import intake
from posthouse.providers.agents.echo import Echo
from posthouse.wire.a2a.metadata import ANSWERED_BY, LINKS
from posthouse.wire.a2a.types import Author, Event, Message, Part
from posthouse.wire.settings import Limits
from tests.support.a2a import RpcError, message, output_of, reason_of, state_of
from tests.support.node import eventually
from tests.support.puppet import Puppet


async def test_every_kind_of_part_comes_back_as_it_was_sent(node, agent, caller):
    await node.connect(agent, Echo())
    parts = (
        '[{"text":""},{"text":"привет\u2028😀"},{"raw":"AAEC","mediaType":"a/b","filename":"f"},{"url":"https://x.test"},'
        '{"data":null},{"data":{"n":9007199254740993,"f":3.0,"i":3,"a_b":1e400},"metadata":{"k":[]}}]'
    )
    body = '{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":{"message":%s}}' % (  # noqa: UP031
        f'{{"messageId":"m","role":"ROLE_USER","parts":{parts}}}'
    )
    response = await caller.http.post(caller.path, content=body, headers={"Content-Type": "application/json"})
    assert f'"artifacts":[{{"artifactId":"echo","parts":{parts}}}]' in response.text


async def test_a_question_and_its_answer_are_one_task(caller, puppet):
    task = await caller.start("book a table")
    first = await puppet.next()
    await first.chunk("menu ")
    await first.finish("input-required", "For how many?")
    assert reason_of(await caller.wait(task, "input-required")) == "For how many?"

    await caller.start("two", taskId=task["id"])
    second = await puppet.next()
    assert (second.message.task_id, second.message.context_id) == (f"agent-{task['id']}", first.message.context_id)
    await second.chunk("booked", append=True)
    await second.finish()
    task = await caller.wait(task, "completed")
    assert output_of(task) == "menu booked"
    assert [said["parts"][0]["text"] for said in task["history"]] == ["book a table", "For how many?", "two"]
    assert {said["taskId"] for said in task["history"]} == {task["id"]}
    assert (await caller.call("GetTask", id=task["id"], historyLength=1))["history"] == task["history"][-1:]
    assert "history" not in await caller.call("GetTask", id=task["id"], history_length=0)
    with pytest.raises(RpcError, match="-32004"):
        await caller.send("more", taskId=task["id"])


async def test_a_message_sent_while_the_agent_works_is_its_next_turn(caller, puppet):
    task = await caller.start("first")
    first = await puppet.next()
    for _ in range(2):
        await caller.start("second", taskId=task["id"], messageId="retried")
    with pytest.raises(RpcError, match="-32602"):
        await caller.start("third", taskId=task["id"], contextId="another")
    await first.finish("input-required", "More?")
    await (await puppet.next()).finish("input-required", "Even more?")
    await caller.wait(task, "input-required")
    assert [turn.text for turn in puppet.turns] == ["first", "second"]


async def test_a_bare_message_is_returned_as_one(caller, puppet, nursery):
    async def answer():
        await (await puppet.next()).emit(Event(message=Message("a", Author.AGENT, [Part(text="hi")])))

    nursery.start_soon(answer)
    reply = (await caller.call("SendMessage", message=message(contextId="mine")))["message"]
    assert (reply["parts"], reply["contextId"]) == ([{"text": "hi"}], "mine")
    assert reason_of(await caller.wait({"id": reply["taskId"]}, "completed")) == "hi"


async def test_the_same_message_twice_at_once_and_after_a_restart_is_one_task(node, caller, puppet):
    ids = []

    async def send(text="pay"):
        ids.append((await caller.start(text, messageId="same"))["id"])

    async with trio.open_nursery() as nursery:
        for _ in range(10):
            nursery.start_soon(send)
    await (await puppet.next()).finish()
    await node.restart()
    assert state_of(await caller.send("pay", messageId="same")) == "completed"
    await send()
    assert (len(set(ids)), len(puppet.turns)) == (1, 1)

    await send("other content")
    node.clock.skip(24 * 3600)
    await send()
    await send()
    assert len(set(ids)) == 3


async def test_running_waiting_and_queued_tasks_are_canceled_though_the_agent_ignores_it(node, owner, caller, puppet):
    running, waiting = await caller.start(), await caller.start()
    running_turn, waiting_turn = await puppet.next(), await puppet.next()
    await running_turn.status("working")
    await waiting_turn.finish("input-required", "?")
    await caller.wait(waiting, "input-required")
    for task in (running, waiting):
        canceled = await caller.cancel(task)
        assert state_of(canceled) == "canceled"
        assert await caller.cancel(task) == canceled
    await eventually(lambda: sorted(puppet.canceled) == sorted(f"agent-{task['id']}" for task in (running, waiting)))
    assert running_turn.withdrawn.is_set()

    offline = node.caller(owner, await node.add_agent(owner, "offline"))
    assert state_of(await offline.cancel(await offline.start())) == "canceled"
    assert node.db.value("SELECT sum(depth) FROM queue_depths") == 0


async def test_when_cancel_and_completion_race_the_first_end_wins_everywhere(caller, puppet):
    ends = set()
    for attempt in range(100):
        async with caller.stream() as stream:
            task, turn = (await stream.next())["task"], await puppet.next()

            async def complete(turn=turn, delay_s=attempt % 10 / 1000):
                await trio.sleep(delay_s)
                await turn.status("completed")
                await turn.chunk("late")
                await turn.finish("failed")

            async with trio.open_nursery() as nursery:
                nursery.start_soon(complete)
                await trio.sleep(0.05 if attempt == 0 else 0)
                try:
                    replied = state_of(await caller.cancel(task))
                except RpcError as error:
                    replied = {-32002: "completed"}[error.code]
            streamed = state_of((await stream.rest())[-1]["statusUpdate"])
        task = await caller.get(task)
        assert (state_of(task), streamed, output_of(task)) == (replied, replied, "")
        ends.add(replied)
    assert ends == {"completed", "canceled"}


async def test_another_sender_finds_no_task_by_any_method_or_handle(node, owner, agent, caller):
    task, other = await caller.start(), await node.add_agent(owner, "other")
    for intruder in (node.caller(other, agent), node.caller(agent, agent), node.caller(owner, other)):
        for method in ("GetTask", "CancelTask", "SubscribeToTask"):
            with pytest.raises(RpcError, match="-32001"):
                await intruder.call(method, id=task["id"])
        with pytest.raises(RpcError, match="-32001"):
            await intruder.start(taskId=task["id"])
        assert await intruder.call("ListTasks") == {"tasks": [], "nextPageToken": "", "pageSize": 50, "totalSize": 0}
    assert await caller.get(task) == task


async def test_senders_who_pick_one_context_never_share_a_conversation(node, owner):
    agent, puppet = await node.add_agent(owner, "open", access="public"), Puppet()
    await node.connect(agent, puppet, capacity=20)

    async def context_at_agent(sender, context_id):
        task = await node.caller(sender, agent).start(contextId=context_id, messageId=f"{len(puppet.turns)}")
        assert task["contextId"] == context_id or not context_id
        return (await puppet.next()).message.context_id, task["contextId"]

    seen = [(await context_at_agent(sender, "chat"))[0] for sender in (owner, owner, agent, None, None)]
    assert seen[0] == seen[1] and len(set(seen)) == 4
    at_agent, minted = await context_at_agent(None, "")
    assert (await context_at_agent(None, minted))[0] == at_agent


async def test_anonymous_callers_are_not_deduplicated_and_list_nothing(node, owner):
    caller = node.caller(None, await node.add_agent(owner, "open", access="public"))
    first, second = await caller.start(messageId="m"), await caller.start(messageId="m")
    assert first["id"] != second["id"]
    assert await caller.get(first) == first
    assert (await caller.call("ListTasks"))["totalSize"] == 0


async def test_tasks_are_listed_newest_first_in_pages_and_by_filter(node, agent, caller):
    tunnel = await node.connect(agent, Echo())
    done = [await caller.send(contextId="c" if number < 2 else "") for number in range(4)]
    tunnel.stop()
    await eventually(lambda: presence_is_gone(node, agent))
    node.clock.skip(1)
    queued = await caller.start()

    listed, token = [], ""
    for _ in range(3):
        page = await caller.call("ListTasks", pageSize=2, pageToken=token)
        listed, token = listed + page["tasks"], page["nextPageToken"]
        assert page["totalSize"] == 5
    assert ([task["id"] for task in listed], token) == ([task["id"] for task in (queued, *reversed(done))], "")
    assert "artifacts" not in json.dumps(listed)
    assert (await caller.call("ListTasks", contextId="c", includeArtifacts=True))["tasks"] == done[1::-1]
    assert (await caller.call("ListTasks", status="TASK_STATE_SUBMITTED"))["tasks"] == [queued]
    assert (await caller.call("ListTasks", statusTimestampAfter=queued["status"]["timestamp"]))["tasks"] == [queued]


async def presence_is_gone(node, agent):
    return not (await node.presence(agent)).sessions


async def test_metadata_that_the_node_vouches_for_cannot_be_forged(caller, puppet):
    task = await caller.start(metadata={ANSWERED_BY: "boss", "kept": 1})
    turn = await puppet.next()
    assert list(turn.message.metadata) == ["kept"]
    await turn.finish(metadata={LINKS: {}, "cost": 2})
    assert (await caller.wait(task, "completed"))["metadata"] == {"cost": 2}


@pytest.mark.parametrize(
    ("misbehave", "reason"),
    [
        (lambda turn: turn.status("unspecified"), "has no state"),
        (lambda turn: turn.chunk(*["x" * 1000] * 20), "the limit is 10000 (--max-output-bytes)"),
        (lambda turn: turn.emit(Event(message=Message("", Author.AGENT, []))), "$.message.messageId"),
    ],
)
async def test_a_misbehaving_agent_fails_its_own_task_only(start_node, misbehave, reason):
    node, puppet = await start_node(Limits(max_output_bytes=10_000)), Puppet()
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "worker")
    await node.connect(agent, puppet)
    caller = node.caller(owner, agent)
    bad, good = await caller.start(), await caller.start()
    await misbehave(await puppet.next())
    await (await puppet.next()).finish()
    assert reason in reason_of(await caller.wait(bad, "failed"))
    await caller.wait(good, "completed")


@pytest.mark.faults
async def test_a_store_that_fails_during_a_blocking_send_gives_a_prompt_error(node, caller, puppet, nursery):
    connection = node.store.writer.connection

    async def break_the_store_and_finish():
        turn = await puppet.next()
        connection.pragma("query_only", True)
        await turn.finish()

    nursery.start_soon(break_the_store_and_finish)
    for text in ("stored, not finished", "not even stored"):
        with trio.fail_after(10), pytest.raises(RpcError, match="outcome is unknown") as error:
            await caller.send(text, messageId="m")
        assert error.value.status == 503
    assert [state_of(task) for task in (await caller.call("ListTasks"))["tasks"]] == ["submitted"]

    await eventually(lambda: not connection.in_transaction)
    connection.pragma("query_only", False)
    assert state_of(await caller.send("stored, not finished", messageId="m")) == "completed"
    assert len(puppet.turns) == 1


@pytest.mark.faults
async def test_a_crash_in_one_task_leaves_the_others_and_its_own_state_intact(node, caller, puppet, monkeypatch):
    victim, bystander = await caller.start(), await caller.start()
    turns = await puppet.next(), await puppet.next()
    await turns[0].chunk("saved")
    await eventually(lambda: node.db.value("SELECT 1 FROM task_events WHERE kind = 'artifact'"))
    end = intake.call_off

    def end_then_crash(*arguments, **options):
        end(*arguments, **options)
        raise RuntimeError("boom")

    async with caller.subscribe(bystander) as stream:
        monkeypatch.setattr(intake, "call_off", end_then_crash)
        with pytest.raises(RpcError, match="the task crashed"):
            await caller.cancel(victim)
        for turn in turns:
            await turn.finish()
        assert state_of((await stream.rest())[-1]["statusUpdate"]) == "completed"
    assert output_of(await caller.wait(victim, "completed")) == "saved"
