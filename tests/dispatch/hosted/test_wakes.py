import hmac
import json
import random

import pytest
from msgspec import Raw

from posthouse.wire.dispatch.wakes import WakeCall, WakeKind, checked_template, render
from tests.support.hosted import Puller
from tests.support.node import bearer, eventually
from tests.support.receiver import LOOPBACK, start_receiver
from tests.support.workspaces import add_member

HOUR_S = 3600


@pytest.fixture
async def node(start_node):
    return await start_node(LOOPBACK)


@pytest.fixture
async def receiver(nursery):
    return await start_receiver(nursery)


async def logged(node, puller):
    """The wakes that have been queued, oldest first, once the node has nothing left to do."""
    await node.system.settle()
    return (await puller.get("/wake/deliveries"))["deliveries"][::-1]


async def test_a_task_wakes_the_agent_with_a_signed_call(node, caller, puller, receiver):
    saved = await puller.set_wake(receiver.url, authHeader={"name": "X-Api-Key", "value": " hunter2\n"})
    task = await caller.start("é" * 400)
    (wake,) = await receiver.wait(1)
    expected = {"event_type": "a2a_wake", "from": "alice", "taskIds": [task["id"]], "preview": "é" * 300}
    assert wake.json.items() >= (expected | {"inbox": f"{node.url}/a/northwind/owner/inbox"}).items()
    assert wake.headers["X-Api-Key"] == "hunter2"
    signed = dict(pair.split("=") for pair in wake.headers["Lagrange-Signature"].split(","))
    digest = hmac.digest(saved["secret"].encode(), f"{signed['t']}.".encode() + wake.body, "sha256")
    assert signed["v1"] == digest.hex()
    shown = json.dumps(await puller.get("/wake"))
    assert "hunter2" not in shown
    assert saved["secret"] not in shown


async def test_a_burst_ends_in_one_catch_up_even_across_a_restart(node, caller, puller, receiver):
    await puller.set_wake(receiver.url, debounceSeconds=HOUR_S)
    await node.system.settle()
    await puller.reply(await caller.start())
    burst = [(await caller.start())["id"] for _ in range(5)]
    await eventually(lambda: puller_has_delivered(node, puller, 1))
    await node.restart()
    assert len(await logged(node, puller)) == 1
    node.clock.skip(HOUR_S)
    first, second = await receiver.wait(2)
    assert (first.json["kind"], second.json["kind"], second.json["taskIds"]) == ("inbound", "catchup", burst)
    node.clock.skip(2 * HOUR_S)
    await node.restart()
    assert len(await logged(node, puller)) == 2


async def puller_has_delivered(node, puller, count):
    return [delivery["state"] for delivery in await logged(node, puller)] == ["delivered"] * count


async def test_what_waited_before_and_what_a_puller_dropped_wake_too(node, caller, puller, receiver):
    task = await caller.start()
    await puller.set_wake(receiver.url)
    assert (await receiver.wait(1))[0].json["kind"] == "catchup"
    await puller.take(task)
    node.clock.skip(HOUR_S)
    assert (await receiver.wait(2))[1].json["taskId"] == task["id"]


async def test_an_agent_that_was_unreachable_gets_the_newest_wake_and_not_each(node, caller, puller, receiver):
    await puller.set_wake(receiver.url)
    receiver.hold()
    for count in range(1, 5):
        task = await caller.start()
        assert len(await logged(node, puller)) == count
        await receiver.wait(1)
        node.clock.skip(11)
    receiver.release()
    await eventually(lambda: puller_has_delivered(node, puller, 2))
    assert receiver.requests[-1].json["taskId"] == task["id"]


async def test_a_template_shapes_the_body_and_a_test_call_uses_it(caller, puller, receiver):
    await puller.set_wake(receiver.url, template={"text": "{{kind}} from {{ from }}: {{preview}}", "mode": ["now"]})
    assert (await puller.http.post("/wake/test")).status_code == 202
    assert (await receiver.wait(1))[0].json == {"text": "test from : ", "mode": ["now"]}
    await caller.start(words := '", "mode": "evil {{inbox}} \\')
    assert (await receiver.wait(2))[1].json == {"text": f"inbound from alice: {words}", "mode": ["now"]}


def test_any_text_stays_text_in_a_template():
    chance, template = random.Random(7), checked_template(Raw(rb'{"a": "\\{{preview}}\"", "b": {"c": 1}}'))
    for _ in range(500):
        text = "".join(chance.choices(['"', "\\", "{{hint}}", "}", "\n", "\0", "\\u", "\\1", "😀", ","], k=8))
        call = WakeCall("a2a_wake", WakeKind.INBOUND, "", "", "", "", preview=text)
        assert json.loads(render(template, call)) == {"a": f'\\{text}"', "b": {"c": 1}}


async def test_secrets_stay_until_the_url_changes_or_they_are_rotated(puller, receiver):
    first = await puller.set_wake(receiver.url, authHeader={"name": "Authorization", "value": "Bearer x"})
    same = await puller.set_wake(receiver.url, debounceSeconds=60)
    assert (same["secret"], same["wake"]["authHeaderName"]) == (None, "Authorization")
    moved = await puller.set_wake(f"{receiver.url}/elsewhere", rotateSecret=True)
    assert moved["wake"]["authHeaderName"] is None
    assert moved["secret"] not in (None, first["secret"])


async def test_bad_wakes_are_refused(start_node, puller, receiver):
    for body in (
        {"template": {"a": "{{nothing}}"}},
        {"template": "text"},
        {"template": {"a": "x" * 20_000}},
        {"authHeader": {"name": "host", "value": "x"}},
        {"authHeader": {"name": "X-Key", "value": "a\r\nb: c"}},
        {"debounceSeconds": 0},
    ):
        await puller.set_wake(receiver.url, status=400, **body)
    assert (await puller.http.post("/wake/test")).status_code == 404
    guarded = await start_node()
    agent = await guarded.add_agent(await guarded.add_person("alice"), "northwind")
    assert "--allow-private" in (await Puller(guarded, agent).set_wake(receiver.url, status=400))["error"]


async def test_whoever_manages_the_address_manages_its_wake(node, owner, caller, puller, receiver):
    browser, path = await node.sign_in(owner), "/a/northwind/owner/wake"
    assert (await browser.put(path, json={"url": receiver.url})).status_code == 200
    member, outsider = await add_member(node, owner, "bob", "member"), await node.add_person("eve")
    for who, status in ((member, 403), (outsider, 404), (await node.add_agent(owner, "other"), 401)):
        assert (await node.http.delete(path, headers=bearer(who.token))).status_code == status
    assert (await browser.delete(path)).status_code == 204
    await caller.start()
    assert (await puller.get("/wake"), await logged(node, puller)) == ({"wake": None}, [])
