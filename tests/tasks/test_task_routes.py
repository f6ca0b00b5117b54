import base64
import json

import pytest

from posthouse.providers.agents.echo import Echo
from posthouse.routes.tasks.send import Sending
from posthouse.storage.tasks import task_lists
from tests.support.a2a import state_of
from tests.support.inbox import EXT, Desk, ask_sender
from tests.support.puppet import Puppet
from tests.support.workspaces import add_member


async def test_send_carries_text_data_files_tags_and_metadata(node, owner):
    puppet = Puppet()
    await node.connect(await node.add_agent(owner, "acme-buyer"), puppet)
    files = [{"name": "shot.png", "data": "aGk="}, {"url": "https://example.com/a.pdf"}]

    task = await Desk(node, owner).send(
        " @Acme-Buyer", "Order", data={"n": 2**70}, files=files, tags={"ticket": "42"}, metadata={"k": 1}, contextId="c"
    )

    assert (state_of(task), task["contextId"]) == ("submitted", "c")
    message = (await puppet.next()).message
    text, data, inline, linked = message.parts
    assert (text.text, json.loads(bytes(data.data))) == ("Order", {"n": 2**70})
    assert (inline.raw, inline.filename, inline.media_type) == ("aGk=", "shot.png", "image/png")
    assert linked.url == "https://example.com/a.pdf"
    metadata = {key: json.loads(bytes(value)) for key, value in message.metadata.items()}
    assert metadata == {"k": 1, f"{EXT}tags/v1": {"ticket": "42"}}


async def test_send_names_what_is_wrong(start_node):
    node = await start_node(Sending(max_send_file_bytes=10))
    owner = await node.add_person("alice")
    await node.add_agent(owner, "bot")
    five, six = ({"data": base64.b64encode(bytes(size)).decode()} for size in (5, 6))
    for body, status, cause in [
        ({"to": "bot", "files": [five, five]}, 200, "task"),
        ({"to": "bot", "files": [five, six]}, 413, "--max-send-file-bytes"),
        ({"to": "bot", "files": [{"data": "not base64!"}]}, 400, "files[0]"),
        ({"to": "bot", "files": [{"name": "empty"}]}, 400, "files[0]"),
        ({"to": "bot", "text": " \n"}, 400, "needs `text`"),
        ({"to": "bot", "text": "x", "tags": {str(n): "" for n in range(17)}}, 400, "tags"),
        ({"text": "x"}, 400, "`to`"),
        ({"to": "nobody", "text": "x"}, 404, "@nobody"),
        ({"taskId": "nothing", "text": "x"}, 404, "no such task"),
    ]:
        response = await Desk(node, owner).http.post("/api/send", json=body)
        assert (response.status_code, cause in response.text) == (status, True), response.text


async def test_send_continues_a_task_and_repeats_safely(node, owner):
    puppet, alice = Puppet(), Desk(node, owner)
    await node.connect(await node.add_agent(owner, "bot"), puppet)
    task = await alice.send("bot", messageId="m1")
    assert (await alice.send("bot", messageId="m1"))["id"] == task["id"]
    await ask_sender(await puppet.next())
    await alice.until(task, "INPUT_REQUIRED")

    await alice.send("", "the red one", taskId=task["id"])

    assert (await puppet.next()).text == "the red one"
    assert await alice.inbox() == []


async def test_lists_are_paged_and_show_only_the_workspace(node, owner, monkeypatch):
    monkeypatch.setattr(task_lists, "MOST_EXAMINED", 4)
    zed, bob = await node.add_person("zed"), await add_member(node, owner, "bob")
    bot = await node.add_agent(owner, "bot", access="public")
    await node.add_agent(zed, "far", access="public")
    alice = Desk(node, owner)
    routes = [(bot, "alice"), (owner, "far"), (zed, "bot"), (bob, "bot"), (owner, "bot"), (bob, "bot"), (bob, "bot")]
    sent = [(await Desk(node, sender).send(to))["id"] for sender, to in routes]
    await Desk(node, zed).send("far")

    async def walk(**query):
        ids, cursor = [], ""
        while cursor is not None:
            page = await alice.get("/api/tasks", limit=2, cursor=cursor, **query)
            ids, cursor = ids + [task["id"] for task in page["tasks"]], page["nextCursor"]
        return [sent.index(task_id) for task_id in ids]

    assert await walk() == [6, 5, 4, 3, 2, 1, 0]
    assert await walk(mine=1) == [4, 1, 0]
    assert await walk(state="input-required") == await walk(state="TASK_STATE_INPUT_REQUIRED") == [0]
    assert await walk(address="@far") == [1]
    assert (await Desk(node, zed).http.get(f"/api/tasks/{sent[3]}")).status_code == 404
    assert (await alice.http.get("/api/tasks?cursor=x")).status_code == 400


@pytest.mark.parametrize("path", ["/api/tasks", "/api/tasks?mine=1", "/api/inbox", "/api/waiting"])
async def test_a_page_costs_the_same_however_long_the_history(node, owner, path):
    alice, bot = Desk(node, owner), node.caller(await node.add_agent(owner, "bot"), owner)

    async def steps_after_sending(count):
        for _ in range(count):
            await bot.send()
        await alice.get(path)
        steps = []
        for db in node.db._spare:
            db.connection.set_progress_handler(lambda: bool(steps.append(1)), 1)
        (await alice.http.get(f"{path}{'&' if '?' in path else '?'}limit=3")).raise_for_status()
        for db in node.db._spare:
            db.connection.set_progress_handler(None)
        return len(steps)

    short = await steps_after_sending(6)
    assert 0 < await steps_after_sending(60) < short * 1.2


async def test_a_task_says_why_it_is_stuck_and_hides_inner_work(node, owner):
    zed, puppet, alice = await node.add_person("zed"), Puppet(), Desk(node, owner)
    far = await node.add_agent(zed, "far", access="public")
    task, second = await alice.send("far"), await alice.send("far")
    assert "no worker online" in (await alice.task(task))["progress"]["reason"]

    await node.connect(far, puppet, capacity=1)
    await (await puppet.next()).status("working")
    progress = (await alice.until(task, "WORKING"))["progress"]
    assert (progress["attempts"], progress["worker"], progress["workersOnline"]) == (1, None, 1)
    assert "1 of @far's 1 slots" in (await alice.task(second))["progress"]["reason"]

    await node.caller(far, zed, Lagrange_Task=task["id"]).send("May I?")
    await puppet.next()  # The slot is free once the parent knows of its child.
    outside, inside = (await alice.task(task))["progress"], (await Desk(node, zed).task(task))["progress"]
    assert (outside["children"], outside["hidden"], "@zed" in outside["reason"]) == ([], 1, False)
    assert (inside["children"][0]["question"], "@zed" in inside["reason"]) == ("May I?", True)
    assert inside["worker"]


async def test_a_delegate_does_not_learn_the_id_of_an_anonymous_parent(node, owner):
    zed = await node.add_person("zed")
    bot, far = await node.add_agent(owner, "bot", access="public"), await node.add_agent(zed, "far", access="public")
    parent = await node.caller(None, bot).start()
    child = await node.caller(bot, far, Lagrange_Task=parent["id"]).start()

    assert (await Desk(node, owner).task(child))["parentId"] == parent["id"]
    assert parent["id"] not in json.dumps(await Desk(node, zed).task(child))


async def test_senders_recipients_and_admins_cancel(node, owner):
    bob, eve, dan = [await add_member(node, owner, name) for name in ("bob", "eve", "dan")]
    bot = await node.add_agent(dan, "bot")
    for who, status in [
        (eve, 403),
        (await node.add_person("zed"), 404),
        (bob, 200),
        (dan, 200),
        (bot, 200),
        (owner, 200),
    ]:
        assert (await Desk(node, who).cancel(await Desk(node, bob).send("bot"))).status_code == status

    await node.connect(bot, Echo())
    assert (await Desk(node, bob).cancel(await node.caller(bob, bot).send())).status_code == 409


async def test_bulk_cancel_takes_only_the_state_and_the_tasks_that_are_yours(node, owner):
    bob, puppet, alice = await add_member(node, owner, "bob"), Puppet(), Desk(node, owner)
    await node.connect(await node.add_agent(owner, "bot"), puppet, capacity=1)
    asking = await alice.send("bot")
    await ask_sender(await puppet.next())
    working = await alice.send("bot")
    await (await puppet.next()).status("working")
    await alice.until(working, "WORKING")
    for sender in (owner, owner, bob):
        await Desk(node, sender).send("bot")

    async def cancel(who, **body):
        return (await Desk(node, who).http.post("/api/tasks/cancel", json={"address": "bot", **body})).json()

    assert await cancel(await node.add_person("zed")) == {"canceled": 0, "more": False}
    assert (await cancel(bob))["canceled"] == 1
    assert (await cancel(owner, state="submitted"))["canceled"] == 2
    assert "has ended" in (await cancel(owner, state="completed"))["error"]
    assert (await cancel(owner))["canceled"] == 2
    assert (await alice.task(asking))["state"] == "TASK_STATE_CANCELED"
