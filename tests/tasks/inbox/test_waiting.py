import random
from functools import partial

import pytest
import trio

from posthouse.actors.notifications.alerts import TaskQuestions
from posthouse.actors.tasks.inbox import policies
from posthouse.wire.errors import Conflict
from posthouse.wire.notifications.notices import NoticeReply
from tests.support.a2a import reason_of
from tests.support.inbox import ANSWERED_BY, AWAITING, Desk, ask_sender
from tests.support.node import eventually
from tests.support.puppet import Puppet
from tests.support.smtp import smtp  # noqa: F401
from tests.support.workspaces import add_member

HOUR = 3600


@pytest.fixture
async def node(start_node, smtp):  # noqa: F811
    running = await start_node(smtp.settings)
    running.smtp = smtp
    return running


@pytest.fixture
async def bot(node, owner):
    return Desk(node, await node.add_agent(owner, "bot"))


async def board_row(desk, **wanted):
    async def found():
        (row,) = (await desk.get("/api/waiting"))["waiting"]
        return wanted.items() <= row.items() and row

    return await eventually(found)


async def test_three_reminders_each_timed_from_the_last(node, owner, bot):
    alice = Desk(node, owner)
    await alice.set_policy(remindAfter=HOUR)
    await bot.send("alice")
    await node.smtp.next(owner.email)
    for count in (1, 2, 3):
        node.clock.skip(10 * HOUR)
        row = await board_row(alice, reminders=count)
        assert (await node.smtp.next(owner.email)).subject.startswith("Reminder")
    assert row["remindAt"] is None


async def test_escalation_lets_the_backup_answer_after_a_restart(node, owner, bot):
    bob = await add_member(node, owner, "bob")
    await Desk(node, owner).set_policy(escalateAfter=HOUR, escalateTo=" @Bob")
    task = await bot.send("alice")
    assert (await Desk(node, bob).answer(task, text="early")).status_code == 403

    await node.stop()
    node.clock.skip(HOUR)
    await node.start()

    await board_row(Desk(node, owner), escalatedTo="bob", escalateAt=None, who="alice")
    assert await Desk(node, bob).inbox() == await Desk(node, owner).inbox() == [task["id"]]
    assert (await node.http.post((await node.smtp.next(bob.email)).link, json={"text": "ok"})).status_code == 202
    assert (await Desk(node, owner).task(task))["task"]["status"]["message"]["metadata"][ANSWERED_BY] == "bob"


async def test_a_question_is_not_escalated_to_its_asker(node, owner):
    bob = await add_member(node, owner, "bob")
    await Desk(node, owner).set_policy(escalateAfter=HOUR, escalateTo="bob")
    await Desk(node, bob).send("alice")
    assert (await board_row(Desk(node, owner)))["escalateAt"] is None


async def test_a_new_policy_reaches_questions_that_are_already_open(node, owner, bot, monkeypatch):
    monkeypatch.setattr(policies, "WAITS_A_TURN", 2)
    alice, tasks = Desk(node, owner), [await bot.send("alice") for _ in range(5)]
    await alice.set_policy(cancelAfter=HOUR)
    await node.system.settle()
    await alice.set_policy()
    node.clock.skip(2 * HOUR)
    await eventually(lambda: not node.db.value("SELECT count(*) FROM letters WHERE timer = 'wait'"))
    assert len(await alice.inbox()) == 5

    await alice.set_policy(cancelAfter=HOUR)

    for task in tasks:
        assert "expired" in reason_of((await alice.until(task, "CANCELED"))["task"])


async def test_a_new_question_restarts_the_timers_and_a_repeated_one_does_not(node, owner):
    alice, puppet = Desk(node, owner), Puppet()
    await node.connect(await node.add_agent(owner, "helper"), puppet)
    task, turn = await alice.send("helper"), await puppet.next()

    async def since_after_asking(text, messages):
        await ask_sender(turn, text, state="AUTH_REQUIRED", ends_turn=False)

        async def stored():
            return len((await alice.task(task))["task"]["history"]) == messages

        await eventually(stored)
        await alice.until(task, "AUTH_REQUIRED")
        since = (await board_row(alice))["since"]
        node.clock.skip(60)
        return since

    first = await since_after_asking("Sign in", 1)
    assert await since_after_asking("Sign in", 2) == first
    assert await since_after_asking("Sign in elsewhere", 3) > first


async def test_a_manual_reminder_goes_out_once_a_minute(node, owner, bot):
    alice, task = Desk(node, owner), await bot.send("alice")
    path = f"/api/waiting/{task['id']}/remind"
    assert (await alice.http.post(path)).json() == {"reminders": 1, "reached": True}
    refused = await alice.http.post(path)
    assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
    node.clock.skip(60)
    assert (await alice.http.post(path)).status_code == 202
    await alice.answer(task, text="ok")
    assert (await alice.http.post(path)).status_code == 404


async def test_only_an_admin_sets_a_policy_and_only_a_sound_one(node, owner, bot):
    alice, bob = Desk(node, owner), Desk(node, await add_member(node, owner, "bob"))
    await node.add_person("zed")
    assert (await bob.set_policy(remindAfter=5)).status_code == 403
    for wrong in [
        {"remindAfter": 0},
        {"escalateAfter": 5},
        {"remind": 5},
        *({"escalateTo": x} for x in ("zed", "bot", "no")),
    ]:
        assert (await alice.set_policy(**wrong)).status_code == 400
    policy = {"remindAfter": 1, "escalateAfter": 2, "escalateTo": "bob", "cancelAfter": None}
    await alice.set_policy(**policy)
    assert await bob.get("/api/settings/wait-policy") == (await bob.get("/api/waiting"))["policy"] == policy


async def test_both_workspaces_see_a_wait_and_a_key_keeps_to_its_own(node, owner):
    zed, puppet = await node.add_person("zed"), Puppet()
    await node.connect(await node.add_agent(zed, "far", access="public"), puppet)
    elsewhere = Desk(node, await add_member(node, await node.add_person("other"), owner))
    task = await Desk(node, owner).send("far")
    await ask_sender(await puppet.next())
    await Desk(node, owner).until(task, "INPUT_REQUIRED")

    for who in (owner, zed):
        await board_row(Desk(node, who), who="alice", asker="far", person=True)
    assert await elsewhere.inbox() == (await elsewhere.get("/api/waiting"))["waiting"] == []
    assert (await elsewhere.answer(task, text="x")).status_code == 404


async def disable(node, owner, person):
    return await node.operator().post("/people/disable", json={"person": person.email, "successor": owner.email})


async def remove(node, owner, person):
    return await (await node.sign_in(owner)).delete(f"/api/workspace/members/{person.id}")


@pytest.mark.parametrize("depart", [disable, remove])
async def test_open_questions_are_handed_over(node, owner, bot, depart):
    bob, alice = await add_member(node, owner, "bob"), Desk(node, owner)
    task = await bot.send("bob")
    old_link = (await node.smtp.next(bob.email)).link

    (await depart(node, owner, bob)).raise_for_status()

    await board_row(alice, who="alice")
    assert (await alice.task(task))["task"]["metadata"][AWAITING] == "alice"
    assert (await node.http.get(old_link)).status_code == 410
    assert (await node.http.post(old_link, json={"text": "mine"})).status_code == 410
    assert (await node.http.post((await node.smtp.next(owner.email)).link, json={"text": "ok"})).status_code == 202


async def test_telegram_answers_the_question_that_it_showed(node, owner, bot):
    task, telegram = await bot.send("alice"), node.wiring.get(TaskQuestions)
    question_id = (await bot.task(task))["questionId"]
    with pytest.raises(Conflict):
        await telegram.answer(owner.id, f"{task['id']}:{question_id - 1}", NoticeReply("stale"))
    await telegram.answer(owner.id, f"{task['id']}:{question_id}", NoticeReply(decision="reject"))
    assert (await bot.task(task))["state"] == "TASK_STATE_REJECTED"


async def test_someone_who_left_neither_sees_nor_gets_the_workspaces_questions(node, owner, bot):
    at_home, alice, puppet = await node.add_person("bob"), Desk(node, owner), Puppet()
    bob = await add_member(node, owner, at_home)
    await node.connect(await node.add_agent(owner, "helper"), puppet)
    received, sent = await bot.send("bob"), await Desk(node, bob).send("helper")
    assert await Desk(node, at_home).inbox() == [received["id"]]

    await remove(node, owner, bob)
    await board_row(alice, who="alice")
    await ask_sender(await puppet.next())

    assert (await alice.until(sent, "INPUT_REQUIRED"))["waitingOn"] == "alice"
    gone = Desk(node, at_home)
    assert await gone.inbox() == (await gone.get("/api/tasks", mine=1))["tasks"] == []
    assert (await gone.cancel(received)).status_code == 404
    assert (await gone.http.post("/api/tasks/cancel", json={"address": "bob"})).json()["canceled"] == 0


async def test_racing_calls_leave_one_wait_for_each_stopped_task(node, owner, bot):
    chance, alice, tasks = random.Random(5), Desk(node, owner), [await bot.send("alice") for _ in range(12)]
    await alice.set_policy(remindAfter=HOUR)

    async def follow_up(task):
        await bot.http.post("/api/send", json={"taskId": task["id"], "text": "and another thing"})

    async def remind(task):
        await alice.http.post(f"/api/waiting/{task['id']}/remind")

    calls = [follow_up, follow_up, remind, bot.cancel, partial(alice.answer, text="ok")]
    async with trio.open_nursery() as nursery:
        for _ in range(30):
            nursery.start_soon(chance.choice(calls), chance.choice(tasks))
    await node.system.settle()

    stopped = {task["id"] for task in (await alice.get("/api/tasks", state="input-required"))["tasks"]}
    assert 0 < len(stopped) < len(tasks)
    assert set(await alice.inbox()) == stopped
    assert {key for (key,) in node.db.rows("SELECT key FROM letters WHERE timer = 'wait'")} == stopped
    assert {key for (key,) in node.db.rows("SELECT subject FROM links")} == stopped
    assert node.db.value("SELECT sum(depth) FROM queue_depths") == len(stopped)
