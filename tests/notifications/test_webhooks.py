import hashlib
import hmac

import pytest

from posthouse.providers.agents.echo import Echo
from tests.support.faults import failing_commits
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK, Reply, start_receiver
from tests.support.workspaces import add_member

RUNS = ["run.completed", "run.failed"]


@pytest.fixture
async def node(start_node):
    return await start_node(LOOPBACK)


class Hook:
    def __init__(self, api, receiver, created):
        self.api, self.receiver, self.secret = api, receiver, created["secret"]
        self.path = f"/api/webhooks/{created['webhook']['id']}"

    async def log(self):
        return (await self.api.get(f"{self.path}/deliveries")).raise_for_status().json()["deliveries"]

    async def newest(self, state, attempts):
        async def reached():
            return [one for one in (await self.log())[:1] if (one["state"], len(one["attempts"])) == (state, attempts)]

        return (await eventually(reached))[0]

    async def events(self, count):
        """Every event so far, which must be `count`, as pairs of type and data."""
        assert len(await self.log()) == count
        return [(request.json["type"], request.json["data"]) for request in await self.receiver.wait(count)]


@pytest.fixture
async def add_hook(node, nursery):
    async def add(person, **fields):
        api, receiver = node.client(headers=bearer(person.token)), await start_receiver(nursery)
        response = await api.post("/api/webhooks", json={"url": f" {receiver.url}/hook\n", **fields})
        assert response.status_code == 201, response.text
        return Hook(api, receiver, response.json())

    return add


def signed_at(request, secret):
    """Checks the signature as the docs tell a receiver to, and returns its time."""
    fields = dict(field.split("=") for field in request.headers["Lagrange-Signature"].split(","))
    assert (
        fields["v1"] == hmac.new(secret.encode(), f"{fields['t']}.".encode() + request.body, hashlib.sha256).hexdigest()
    )
    return int(fields["t"])


async def test_a_ping_is_signed_logged_and_can_be_sent_again(owner, add_hook):
    hook = await add_hook(owner, events=RUNS)
    hook.receiver.answer(Reply(302, {"Location": "/elsewhere"}))
    event_id = (await hook.api.post(f"{hook.path}/test")).json()["id"]
    await hook.newest("failed", 1)
    assert (await hook.api.post(f"{hook.path}/deliveries/{event_id}/retry")).status_code == 202
    logged = await hook.newest("delivered", 2)
    assert [attempt["error"] for attempt in logged["attempts"]] == ["HTTP 302: redirects are not followed", None]
    for request in hook.receiver.requests:
        assert signed_at(request, hook.secret) and request.json == logged["payload"] and request.path == "/hook"
        assert (request.headers["Lagrange-Event"], request.headers["Lagrange-Delivery"]) == ("ping", event_id)
    assert list(logged["payload"]) == ["id", "type", "createdAt", "workspace", "data"]
    assert hook.secret.startswith("whsec_") and hook.secret not in (await hook.api.get("/api/webhooks")).text


async def test_a_task_that_asks_is_told_in_order(node, owner, add_hook):
    hook, agent = await add_hook(owner), await node.add_agent(owner, "helper")
    tunnel, spare = await node.connect(agent, puppet := Puppet(), capacity=3), await node.connect(agent, puppet)
    caller = node.caller(owner, agent)
    task = await caller.start()
    await (await puppet.next()).finish("input-required", "Which colour?")
    await caller.wait(task, "input-required")
    await caller.start("teal", taskId=task["id"])
    turn = await puppet.next()
    await turn.chunk("Painted ", "teal")
    await turn.finish()
    await caller.wait(task, "completed")
    tunnel.stop()
    spare.stop()
    await hook.receiver.wait(5)

    parties, url = {"from": "alice", "to": "helper"}, f"{node.url}/app/inbox/{task['id']}"
    about = {"taskId": task["id"], **parties, "url": url}
    asked = {"waitingOn": "alice", "asker": "helper", "question": "Which colour?", "state": "TASK_STATE_INPUT_REQUIRED"}
    ended = {"state": "TASK_STATE_COMPLETED", "outcome": "Painted teal", "answeredBy": None}
    assert await hook.events(5) == [
        ("address.online", {"address": "helper", "sessions": 1, "capacity": 3}),
        ("task.waiting", about | asked),
        ("task.answered", about | {"answeredBy": "alice", "answer": "teal"}),
        ("run.completed", {"runId": task["id"], **parties, **ended, "url": url.replace("inbox", "runs")}),
        ("address.offline", {"address": "helper", "sessions": 0, "capacity": 0}),
    ]


async def test_a_persons_answer_ends_a_run_and_a_credential_is_left_out(node, owner, add_hook):
    hook = await add_hook(owner, events=["task.answered", *RUNS])
    agent = await node.add_agent(owner, "helper")
    task = await node.caller(agent, owner).start("May I?")
    (await hook.api.post(f"/api/tasks/{task['id']}/answer", json={"text": "Go on"})).raise_for_status()

    await node.connect(agent, puppet := Puppet())
    caller = node.caller(owner, agent)
    task = await caller.start()
    await (await puppet.next()).finish("auth-required", "Your password?")
    await caller.wait(task, "auth-required")
    await caller.start("hunter2", taskId=task["id"])
    (_, answered), (_, ended), (_, withheld) = await hook.events(3)
    assert (answered["answer"], ended["outcome"], ended["answeredBy"]) == ("Go on", "Go on", "alice")
    assert withheld["answer"] == ""
    assert [data["url"].rpartition("/")[0] for data in (answered, ended)] == [
        f"{node.url}/app/inbox",
        f"{node.url}/app/runs",
    ]


async def test_each_workspace_hears_of_its_own_run_and_no_inner_task(node, owner, add_hook):
    bob, carol = await node.add_person("bob"), await node.add_person("carol")
    hooks = [await add_hook(person, events=RUNS) for person in (owner, bob, carol)]
    front, inner = await node.add_agent(owner, "front"), await node.add_agent(bob, "inner")
    vendor = await node.add_agent(bob, "vendor", access="public")
    await node.connect(inner, Echo())
    await node.connect(vendor, puppet := Puppet())
    run = await node.caller(owner, front).start()
    child = await (buyer := node.caller(front, vendor, Lagrange_Task=run["id"])).start()
    await node.caller(vendor, inner, Lagrange_Task=child["id"]).send()
    await (await puppet.next()).finish("failed", "x" * 5000)
    await buyer.wait(child, "failed")
    await node.caller(owner, front).cancel(run)

    heard = [
        [(kind, data["runId"], data["outcome"]) for kind, data in await hook.events(count)]
        for hook, count in zip(hooks, (1, 1, 0), strict=True)
    ]
    assert heard == [[("run.failed", run["id"], "")], [("run.failed", child["id"], "x" * 1999 + "…")], []]
    assert hooks[1].receiver.requests[0].json["workspace"] == "bob"


async def test_eight_attempts_carry_one_id_and_each_a_fresh_signature(node, owner, add_hook):
    hook, agent = await add_hook(owner, events=RUNS), await node.add_agent(owner, "helper")
    hook.receiver.default = Reply(500)
    await node.connect(agent, Echo())
    await node.caller(owner, agent).send()
    for attempts in range(1, 8):
        await hook.newest("pending", attempts)
        node.clock.skip(20 * 3600)
    logged = await hook.newest("failed", 8)
    assert logged["payload"]["data"]["outcome"] == "hello"
    assert {request.headers["Lagrange-Delivery"] for request in hook.receiver.requests} == {logged["id"]}
    assert len({signed_at(request, hook.secret) for request in hook.receiver.requests}) == 8


async def test_changes_take_effect_at_once(node, owner, add_hook):
    caller = node.caller(owner, await node.add_agent(owner, "helper"))

    async def fail_a_run():
        await caller.cancel(await caller.start())

    async def put(**changes):
        return (await hook.api.put(hook.path, json=changes)).raise_for_status().json()

    await fail_a_run()
    hook = await add_hook(owner, events=["run.completed"])
    await fail_a_run()
    await put(events=["run.failed"], enabled=False)
    await fail_a_run()
    assert not (await put(description=" CI "))["enabled"]
    assert (await hook.api.post(f"{hook.path}/test")).status_code == 409
    assert await hook.log() == []

    changed = await put(enabled=True, url=f"{hook.receiver.url}/new")
    assert (await hook.api.get("/api/webhooks")).json()["webhooks"] == [changed]
    assert (changed["events"], changed["description"], changed["disabledReason"]) == (["run.failed"], "CI", None)
    await fail_a_run()
    (request,) = await hook.receiver.wait(1)
    assert request.path == "/new" and signed_at(request, hook.secret)

    assert (await hook.api.delete(hook.path)).status_code == 204
    await fail_a_run()
    assert (await hook.api.get("/api/webhooks")).json()["webhooks"] == []
    assert node.db.value("SELECT count(*) FROM deliveries") == 0


async def test_only_the_workspaces_admins_reach_a_webhook(node, owner, add_hook):
    hook = await add_hook(owner)
    event_id = (await hook.api.post(f"{hook.path}/test")).json()["id"]
    calls = [
        ("PUT", ""),
        ("DELETE", ""),
        ("GET", "/deliveries"),
        ("POST", "/test"),
        ("POST", f"/deliveries/{event_id}/retry"),
    ]
    for person, status in [(await add_member(node, owner, "bob", "member"), 403), (await node.add_person("eve"), 404)]:
        for method, path in calls:
            response = await node.http.request(method, hook.path + path, json={}, headers=bearer(person.token))
            assert response.status_code == status, (method, path)
    assert (await node.http.get("/api/webhooks", headers=bearer(person.token))).json()["webhooks"] == []


async def test_bad_webhooks_are_refused_by_name(node, owner):
    api, url = node.client(headers=bearer(owner.token)), "https://a.invalid"
    for body, cause in [
        ({}, "url"),
        ({"url": "a.invalid"}, "https://"),
        ({"url": url, "events": ["run"]}, "'run'"),
        ({"url": url, "events": []}, "events"),
    ]:
        response = await api.post("/api/webhooks", json=body)
        assert response.status_code == 400 and cause in response.text
    assert [(await api.post("/api/webhooks", json={"url": url})).status_code for _ in range(21)] == [201] * 20 + [409]


@pytest.mark.faults
async def test_an_address_that_does_not_come_back_after_a_crash_goes_offline(node, owner, add_hook):
    hook = await add_hook(owner, events=["address.offline"])
    gone, back = await node.add_agent(owner, "gone"), await node.add_agent(owner, "back")
    tunnel = await node.connect(gone, Puppet())
    await node.connect(back, Puppet())
    with failing_commits(node):  # As after a kill, the store knows nothing of the end.
        await node.stop()
    tunnel.scope.cancel()
    await node.start()

    async def is_back():
        return (await node.presence(back)).sessions

    await eventually(is_back)
    node.clock.skip(31)
    await hook.receiver.wait(1)
    assert await hook.events(1) == [("address.offline", {"address": "gone", "sessions": 0, "capacity": 0})]
