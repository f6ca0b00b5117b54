import json
import socket

import pytest
import trio

from posthouse.wire.settings import Limits
from tests.support.a2a import RpcError, output_of, state_of
from tests.support.inbox import (
    ANSWERED_BY,
    APPROVAL,
    AWAITING,
    EXT,
    QUESTIONS,
    STRUCTURED_INPUT,
    Desk,
    ask_sender,
    form,
)
from tests.support.node import Agent, eventually
from tests.support.puppet import Puppet
from tests.support.smtp import smtp  # noqa: F401
from tests.support.workspaces import add_member


@pytest.fixture
async def bot(node, owner):
    return await node.add_agent(owner, "bot")


async def test_a_task_to_a_person_parks_as_a_row_until_they_answer(node, owner, bot):
    task = await node.caller(bot, owner).send("Which size?", metadata={ANSWERED_BY: "forged"})
    assert state_of(task) == "input-required"
    assert task["metadata"][AWAITING] == task["status"]["message"]["metadata"][AWAITING] == "alice"
    assert "forged" not in json.dumps(task)
    await eventually(lambda: node.system.statistics().kinds["task"].active == 0)
    await node.restart()

    alice = Desk(node, owner)
    (waiting,) = (await alice.get("/api/inbox"))["tasks"]
    assert (waiting["id"], waiting["question"], waiting["asker"]) == (task["id"], "Which size?", "bot")
    assert (await alice.answer(task, text="  ")).status_code == 400
    assert (await alice.answer(task, text="Large")).status_code == 202

    done = await node.caller(bot, owner).get(task)
    assert (state_of(done), output_of(done)) == ("completed", "Large")
    assert done["status"]["message"]["metadata"] == {ANSWERED_BY: "alice"}
    assert AWAITING not in done.get("metadata", {})
    assert await alice.inbox() == []
    assert (await alice.answer(task, text="Small")).status_code == 409


async def test_an_agent_asks_its_owner_without_knowing_their_handle(node, owner, bot):
    by_api = await Desk(node, bot).send("~owner")
    by_a2a = await node.caller(bot, Agent("", "~owner", "")).send()

    assert await Desk(node, owner).inbox() == [by_api["id"], by_a2a["id"]]
    assert (await Desk(node, bot).task(by_api))["waitingOn"] == "alice"
    assert (await Desk(node, owner).http.post("/api/send", json={"to": "~owner", "text": "x"})).status_code == 400


async def test_only_the_person_who_was_asked_answers(node, owner, bot):
    bob = await add_member(node, owner, "bob")
    task = await Desk(node, bot).send("bob")
    for who, status in [(bot, 403), (owner, 403), (await node.add_person("zed"), 404), (bob, 202)]:
        assert (await Desk(node, who).answer(task, text="yes")).status_code == status


async def test_a_follow_up_leaves_the_task_waiting_on_a_new_question(node, owner, bot):
    alice, task = Desk(node, owner), await Desk(node, bot).send("alice", "Pay 5?", metadata={APPROVAL: True})
    first = await alice.task(task)

    assert state_of(await Desk(node, bot).send("alice", "Make it 5000.", taskId=task["id"])) == "input-required"

    assert (await alice.task(task))["question"] == "Pay 5?\n\nMake it 5000."
    assert (await alice.answer(task, decision="approve", questionId=first["questionId"])).status_code == 409


async def test_a_persons_open_questions_are_limited(start_node):
    node = await start_node(Limits(max_queued_tasks=1))
    owner = await node.add_person("alice")
    bot = node.caller(await node.add_agent(owner, "bot"), owner)
    task = await bot.send()
    with pytest.raises(RpcError, match="--max-queued-tasks"):
        await bot.send()
    await Desk(node, owner).answer(task, text="ok")
    await bot.send()


async def test_an_approval_needs_a_decision(node, owner, bot):
    alice = Desk(node, owner)
    for reply, state in [
        ({"decision": "approve"}, "COMPLETED"),
        ({"decision": "reject"}, "REJECTED"),
        ({"text": " No "}, "REJECTED"),
    ]:
        task = await Desk(node, bot).send("alice", metadata={APPROVAL: True})
        assert (await alice.answer(task, text="certainly not")).status_code == 400
        assert (await alice.answer(task, **reply)).json()["state"] == f"TASK_STATE_{state}"


async def test_a_form_that_is_an_approval_cannot_say_both_yes_and_no(node, owner, bot):
    alice, fields = Desk(node, owner), {"ok": {"type": "boolean"}, "note": {"type": "string"}}
    for schema, no, state in [
        ({"type": "boolean"}, False, "REJECTED"),
        ({"properties": fields, "required": ["ok"]}, {"ok": False, "note": "later"}, "REJECTED"),
        ({"properties": fields}, {"ok": False, "note": "a checkbox"}, "COMPLETED"),
    ]:
        task = await node.caller(bot, owner).send(parts=form(schema))
        if state == "REJECTED":
            assert "but `data` says reject" in (await alice.answer(task, decision="approve", data=no)).json()["error"]
        assert (await alice.answer(task, data=no)).json()["state"] == f"TASK_STATE_{state}"


async def test_picked_options_become_lines(node, owner, bot):
    questions = [
        {"question": "Which size?", "header": "Size", "options": [{"label": "S"}, {"label": "L"}]},
        {"question": "Colours?", "options": ["Red", "Grün"], "multiSelect": True},
    ]
    alice, task = Desk(node, owner), await Desk(node, bot).send("alice", metadata={QUESTIONS: questions})
    assert [choice["multiSelect"] for choice in (await alice.task(task))["questions"]] == [False, True]
    for wrong in ([["S"]], [["XL"], []], [["S", "L"], []], [[], []]):
        assert (await alice.answer(task, choices=wrong)).status_code == 400

    await alice.answer(task, choices=[["l"], ["Red", "GRÜN "]])

    assert output_of((await alice.task(task))["task"]) == "Size: L\nColours?: Red, Grün"
    with pytest.raises(RpcError, match="at most 4"):
        await node.caller(bot, owner).send(metadata={QUESTIONS: questions * 3})


async def test_a_form_is_validated(node, owner, bot):
    schema = {"type": "object", "properties": {"count": {"type": "integer", "minimum": 1}}, "required": ["count"]}
    alice, task = Desk(node, owner), await node.caller(bot, owner).send(parts=form(schema))
    assert (await alice.task(task))["input"] == {"id": "f1", "schema": schema}
    assert "has a form" in (await alice.answer(task, text="three")).json()["error"]
    assert "$.count" in (await alice.answer(task, data={"count": 0})).json()["error"]

    assert (await alice.answer(task, data={"count": 3})).status_code == 202

    (part,) = (await alice.task(task))["task"]["artifacts"][0]["parts"]
    assert part == {"data": {"count": 3}, "metadata": {STRUCTURED_INPUT: {"type": "structured_input", "id": "f1"}}}


@pytest.mark.parametrize(
    ("schema", "complaint"),
    [({"pattern": "^(a+)+$"}, "takes too long"), ({"$ref": "#"}, "cannot be evaluated"), ({"type": 7}, "not a valid")],
)
async def test_a_hostile_form_is_refused_and_can_be_rejected(node, owner, bot, schema, complaint):
    alice, task = Desk(node, owner), await node.caller(bot, owner).send(parts=form(schema))
    assert complaint in (await alice.answer(task, data="a" * 60 + "!")).json()["error"]
    assert (await alice.answer(task, decision="reject")).json()["state"] == "TASK_STATE_REJECTED"


async def test_a_form_fetches_nothing(node, owner, bot):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema"}
        task = await node.caller(bot, owner).send(parts=form(schema))
        assert "not part of it" in (await Desk(node, owner).answer(task, data={})).json()["error"]
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_an_agents_question_goes_to_the_sender(node, owner, bot):
    bob, puppet = Desk(node, await add_member(node, owner, "bob")), Puppet()
    await node.connect(bot, puppet)
    task = await bob.send("bot")
    schema = {"properties": {"ok": {"type": "boolean"}, "note": {"type": "string"}}, "required": ["ok"]}
    await ask_sender(await puppet.next(), parts=form(schema), metadata={AWAITING: "alice"})
    detail = await bob.until(task, "INPUT_REQUIRED")
    assert (detail["approval"], detail["task"]["status"]["message"]["metadata"]) == (True, {AWAITING: "bob"})
    assert await bob.inbox() == [task["id"]]
    for other in (owner, bot):
        assert (await Desk(node, other).answer(task, decision="approve")).status_code == 403

    assert (await bob.answer(task, decision="reject", text="too dear")).status_code == 202

    turn = await puppet.next()
    assert (turn.text, bytes(turn.message.parts[1].data)) == ("reject: too dear", b'{"ok":false}')
    assert bytes(turn.message.metadata[ANSWERED_BY]) == b'"bob"'


async def test_an_admin_answers_for_the_workspaces_agent(node, owner, bot):
    puppet, bob = Puppet(), await add_member(node, owner, "bob")
    await node.connect(await node.add_agent(owner, "helper"), puppet)
    task = await Desk(node, bot).send("helper")
    await ask_sender(await puppet.next())
    assert AWAITING not in json.dumps(await Desk(node, bot).until(task, "INPUT_REQUIRED"))

    assert (await Desk(node, owner).http.post(f"/api/waiting/{task['id']}/remind")).status_code == 400
    assert (await Desk(node, bob).answer(task, text="red")).status_code == 403
    assert (await Desk(node, owner).answer(task, text="red")).status_code == 202


@pytest.mark.parametrize(("url", "shown"), [("https://id.example/grant", True), ("javascript:alert(1)", False)])
async def test_a_credential_challenge_shows_until_the_agent_goes_on(node, owner, bot, url, shown):
    alice, puppet = Desk(node, owner), Puppet()
    await node.connect(bot, puppet)
    task, turn = await alice.send("bot"), await puppet.next()
    challenge = {"id": "c1", "integration": "github", "url": url, "expiresAt": "2030-01-01T00:00:00Z"}
    parts = [{"data": challenge, "metadata": {f"{EXT}credential-challenge/v1": True}}]
    await ask_sender(turn, state="AUTH_REQUIRED", parts=parts, ends_turn=False)
    await alice.until(task, "AUTH_REQUIRED")

    assert (await alice.get("/api/inbox"))["tasks"][0]["challenge"] == (challenge if shown else None)
    assert (await alice.answer(task, text="my password")).status_code == 409
    await turn.status("working")
    await alice.until(task, "WORKING")
    assert await alice.inbox() == []


async def test_a_link_survives_looks_and_bad_answers_and_one_racer_wins(start_node, smtp):  # noqa: F811
    node = await start_node(smtp.settings)
    owner = await node.add_person("alice")
    bot = Desk(node, await node.add_agent(owner, "bot"))
    task = await bot.send("alice", "Which size?")
    link = (await smtp.next(owner.email)).link

    shown = (await node.http.get(link)).json()
    assert (shown["for"], shown["task"]["question"]) == ("alice", "Which size?")
    assert "answer.js" in (await node.http.get(link, headers={"Accept": "text/html"})).text
    assert (await node.http.post(link, json={})).status_code == 400

    statuses = {}

    async def race(text):
        statuses[text] = (await node.http.post(link, json={"text": text})).status_code

    async with trio.open_nursery() as nursery:
        for number in range(8):
            nursery.start_soon(race, str(number))
    assert sorted(statuses.values()) == [202] + [410] * 7
    assert statuses[output_of((await bot.task(task))["task"])] == 202
    assert (await node.http.get(link)).status_code == 410


async def test_a_link_lasts_seven_days(start_node, smtp):  # noqa: F811
    node = await start_node(smtp.settings)
    owner = await node.add_person("alice")
    await Desk(node, await node.add_agent(owner, "bot")).send("alice")
    link = (await smtp.next(owner.email)).link
    node.clock.skip(7 * 24 * 3600 - 600)
    assert (await node.http.get(link)).status_code == 200
    node.clock.skip(600)
    assert (await node.http.post(link, json={"text": "late"})).status_code == 410
