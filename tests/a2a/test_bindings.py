"""HTTP+JSON, A2A 0.3, batches, and the headers and rate that all bindings share."""

import json
from ipaddress import ip_network

import pytest
import trio
from a2a.compat.v0_3 import types as official

from posthouse.providers.agents.echo import Echo
from posthouse.routes.a2a.calls import AnonymousCallers
from posthouse.wire.a2a.cards import Capabilities, Card, Extension
from posthouse.wire.settings import Limits, Site
from tests.support.a2a import RpcError, message, output_of, state_of
from tests.support.node import bearer
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK

AT_ONCE = {"returnImmediately": True}
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
HOOK = "http://127.0.0.1:9/hook"


def call(call_id, method="SendMessage", **params):
    return {"jsonrpc": "2.0", "method": method, "params": params} | ({} if call_id is None else {"id": call_id})


def old_message(text="hello", **fields):
    return message(role="user", kind="message", parts=[{"kind": "text", "text": text}], **fields)


def events_of(response):
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


@pytest.fixture
async def http(node, owner, agent):
    return node.client(base_url=f"{node.url}/a/worker", headers=bearer(owner.token))


async def test_rest_shares_its_tasks_with_json_rpc(node, owner, agent, http):
    await node.connect(agent, Echo())
    snake_case = {"message": {"message_id": "m", "role": 1, "parts": [{"text": "hi"}]}}
    task = (await http.post("/message:send", json=snake_case)).json()["task"]
    assert output_of(task) == "hi"
    assert (await http.get(f"/tasks/{task['id']}")).json() == await node.caller(owner, agent).get(task)
    assert "history" not in (await http.get(f"/tasks/{task['id']}?historyLength=0")).json()

    events = events_of(await http.post("/message:stream", json={"message": message()}))
    assert [next(iter(event)) for event in events] == ["task", "statusUpdate", "artifactUpdate", "statusUpdate"]
    page = (await http.get("/tasks?pageSize=1&includeArtifacts=true&status=TASK_STATE_COMPLETED")).json()
    assert (page["totalSize"], [output_of(each) for each in page["tasks"]]) == (2, ["hello"])


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_rest_subscribes_and_cancels(http, method):
    task = (await http.post("/message:send", json={"message": message(), "configuration": AT_ONCE})).json()["task"]
    async with http.stream(method, f"/tasks/{task['id']}:subscribe") as response:
        lines = response.aiter_lines()
        assert task["id"] in await anext(lines)
        assert state_of((await http.post(f"/tasks/{task['id']}:cancel")).json()) == "canceled"
        assert "TASK_STATE_CANCELED" in "".join([line async for line in lines])


async def test_rest_errors_are_google_statuses(node, agent, http):
    await node.connect(agent, Echo())
    done = "/tasks/" + (await http.post("/message:send", json={"message": message()})).json()["task"]["id"]
    stranger = bearer((await node.add_person("bob")).token)
    for response, *expected in (
        (await http.get("/tasks/missing"), 404, "NOT_FOUND", "TASK_NOT_FOUND"),
        (await http.get(done, headers=stranger), 404, "NOT_FOUND", "TASK_NOT_FOUND"),
        (await http.get(f"{done}/pushNotificationConfigs", headers=stranger), 404, "NOT_FOUND", "TASK_NOT_FOUND"),
        (await http.post(f"{done}:cancel"), 409, "FAILED_PRECONDITION", "TASK_NOT_CANCELABLE"),
        (await http.get(f"{done}:subscribe"), 400, "FAILED_PRECONDITION", "UNSUPPORTED_OPERATION"),
        (await http.get(f"{done}?A2A-Version=0.3"), 400, "FAILED_PRECONDITION", "VERSION_NOT_SUPPORTED"),
        (await http.get("/tasks?pageSize=0"), 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
        (await http.post("/message:send"), 400, "INVALID_ARGUMENT", "INVALID_PARAMS"),
        (await http.post("/message:send", content="x"), 415, "INVALID_ARGUMENT", "CONTENT_TYPE_NOT_SUPPORTED"),
        (await node.http.get("/a/worker/tasks"), 401, "UNAUTHENTICATED", "UNAUTHENTICATED"),
        (await http.get("/nonsense"), 404, "NOT_FOUND", "NOT_FOUND"),
    ):
        error = response.json()["error"]
        assert [error["code"], error["status"], error["details"][0]["reason"]] == expected
        assert response.status_code == error["code"]


async def test_a_0_3_caller_streams_answers_and_gets(node, owner, agent, puppet):
    caller = node.caller(owner, agent, A2A_Version="")
    async with caller.open("message/stream", message=old_message("start")) as stream:
        turn = await puppet.next()
        await turn.status("working")
        await turn.chunk(turn.text)
        await turn.finish("input-required", "Which?")
        events = await stream.rest()
    for event in events:
        official.SendStreamingMessageSuccessResponse(result=event)
    assert [(event["kind"], event.get("final")) for event in events] == [
        ("task", None),
        ("status-update", False),
        ("artifact-update", None),
        ("status-update", True),
    ]

    task_id = events[0]["id"]
    async with caller.open("tasks/resubscribe", id=task_id) as stream:
        assert (await stream.next())["status"]["state"] == "input-required"
        answer = old_message("That", taskId=task_id)
        await caller.call("message/send", message=answer, configuration={"blocking": False})
        await (await puppet.next()).finish("input-required", "Sure?")
        await stream.until(lambda seen: "Sure?" in str(seen[-1]))
        assert (await caller.call("tasks/cancel", id=task_id))["status"]["state"] == "canceled"
        assert [event["status"]["state"] for event in await stream.rest() if event.get("final")] == ["canceled"]
    task = official.Task.model_validate(await caller.call("tasks/get", id=task_id, historyLength=2))
    assert [each.parts[0].root.text for each in task.history] == ["That", "Sure?"]


async def test_the_version_must_fit_the_method(node, owner, agent):
    for version, method in (("0.3", "GetTask"), ("1.0", "tasks/get"), ("0.2", "tasks/get")):
        with pytest.raises(RpcError, match="-32009"):
            await node.caller(owner, agent, A2A_Version=version).call(method, id="missing")
    with pytest.raises(RpcError, match="-32001"):
        await node.caller(owner, agent, A2A_Version="0.3.0").call("tasks/get", id="missing")


async def test_push_configs_are_the_same_on_every_binding(start_node):
    node = await start_node(LOOPBACK)
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "worker")
    await node.connect(agent, Echo())
    new, old = node.caller(owner, agent), node.caller(owner, agent, A2A_Version="0.3")
    task_id = (await new.send())["id"]  # It has ended, so nothing is ever posted.
    path = f"/a/worker/tasks/{task_id}/pushNotificationConfigs"

    assert (await new.http.post(path, json={"id": "a", "url": HOOK})).json()["taskId"] == task_id
    first = await old.call("tasks/pushNotificationConfig/get", id=task_id)
    assert first == {"taskId": task_id, "pushNotificationConfig": {"id": "a", "url": HOOK}}
    await old.call("tasks/pushNotificationConfig/set", taskId=task_id, pushNotificationConfig={"id": "b", "url": HOOK})
    await new.call("CreateTaskPushNotificationConfig", taskId=task_id, id="c", url=HOOK)
    assert [config["id"] for config in (await new.http.get(path)).json()["configs"]] == ["a", "b", "c"]
    assert (await new.http.get(f"{path}/b")).json() == await new.call(
        "GetTaskPushNotificationConfig", taskId=task_id, id="b"
    )

    assert (await new.http.delete(f"{path}/a")).json() == {}
    assert await old.call("tasks/pushNotificationConfig/delete", id=task_id, pushNotificationConfigId="b") is None
    assert len(await old.call("tasks/pushNotificationConfig/list", id=task_id)) == 1
    assert await new.call("DeleteTaskPushNotificationConfig", taskId=task_id, id="c") == {}
    assert (await new.call("ListTaskPushNotificationConfigs", taskId=task_id))["configs"] == []


async def test_a_batchs_calls_run_together_and_fail_alone(nursery, http, puppet):
    async def finish_in_reverse():
        turns = [await puppet.next() for _ in range(3)]
        for turn in sorted(turns, key=lambda turn: turn.text, reverse=True):
            await turn.chunk(turn.text)
            await turn.finish()

    nursery.start_soon(finish_in_reverse)
    sends = [call(number, message=message(str(number))) for number in range(3)]
    others = [5, call("s", "SendStreamingMessage", message=message()), call(None, "Nonsense"), call("g", "tasks/get")]
    replies = (await http.post("/rpc", json=sends + others)).json()
    assert [(reply["id"], output_of(reply["result"]["task"])) for reply in replies[:3]] == [
        (n, str(n)) for n in range(3)
    ]
    assert [(reply["id"], reply["error"]["code"]) for reply in replies[3:]] == [
        (None, -32600),
        ("s", -32004),
        ("g", -32602),
    ]
    assert len(puppet.turns) == 3


async def test_a_batchs_tasks_queue_in_the_order_written(node, agent, http):
    for start in range(0, 24, 3):
        batch = [call(n, message=message(str(n)), configuration=AT_ONCE) for n in range(start, start + 3)]
        await http.post("/rpc", json=batch)
    await node.connect(agent, puppet := Puppet(), capacity=1)
    for number in range(24):
        turn = await puppet.next()
        assert turn.text == str(number)
        await turn.finish()


async def test_notifications_are_stored_without_waiting_and_get_no_reply(node, http):
    for body in (call(None, message=message()), [call(None, message=message())], call(None, "GetTask", id="x")):
        with trio.fail_after(20):
            response = await http.post("/rpc", json=body)
        assert (response.status_code, response.content) == (204, b"")
    assert node.db.value("SELECT count(*) FROM tasks") == 2


async def test_a_batch_is_bounded_in_calls_and_in_results(start_node):
    node = await start_node(Limits(max_batch_calls=3, max_output_bytes=3000))
    owner = await node.add_person("alice")
    caller = node.caller(owner, await node.add_agent(owner, "worker"))
    get = call(1, "GetTask", id=(await caller.start("x" * 2000))["id"])
    for batch, cause in (([], "at least one"), ([get] * 4, "the limit is 3 (--max-batch-calls)")):
        error = (await caller.http.post(caller.path, json=batch)).json()["error"]
        assert error["code"] == -32600 and cause in error["message"]
    replies = (await caller.http.post(caller.path, json=[get] * 3)).json()
    assert ["result" in reply for reply in replies] == [True, True, False]


async def test_extensions_and_trace_context_reach_the_agent(node, agent, http):
    extensions = [Extension("urn:must", required=True), Extension("urn:may")]
    await node.connect(agent, puppet := Puppet(Card("Puppet", capabilities=Capabilities(extensions=extensions))))

    async def send(**headers):
        return await http.post("/rpc", json=call(1, message=message(), configuration=AT_ONCE), headers=headers)

    error = (await send(**{"A2A-Extensions": "urn:may"})).json()["error"]
    assert error["code"] == -32008 and "urn:must" in error["message"]

    response = await send(**{"X-A2A-Extensions": "urn:other ,urn:must,,"}, traceparent=TRACE, tracestate="a=1")
    assert response.headers["A2A-Extensions"] == "urn:must"
    sent = {"A2A-Extensions": "urn:other, urn:must", "traceparent": TRACE, "tracestate": "a=1"}
    assert (await puppet.next()).delivery.headers.items() >= sent.items()

    await send(**{"A2A-Extensions": "urn:must"}, traceparent=TRACE[:-1], tracestate="a=1")
    assert not {"traceparent", "tracestate"} & (await puppet.next()).delivery.headers.keys()


async def test_anonymous_calls_are_limited_for_each_client_address(start_node):
    node = await start_node(AnonymousCallers(3), Site(trusted_proxy=(ip_network("127.0.0.1"),)))
    owner = await node.add_person("alice")
    await node.add_agent(owner, "open", access="public")
    listing = call(1, "ListTasks")

    assert (await node.http.get("/a/open/tasks")).is_success
    response = await node.http.post("/a/open/rpc", json=[listing] * 3)
    assert ["result" in reply for reply in response.json()] == [True, True, False]
    for refused in (await node.http.post("/a/open/rpc", json=listing), await node.http.get("/a/open/tasks")):
        assert refused.status_code == 429 and 0 < int(refused.headers["Retry-After"]) <= 20
        assert "--anonymous-rate" in refused.json()["error"]["message"]
    for headers in (bearer(owner.token), {"X-Forwarded-For": "203.0.113.9"}):
        assert (await node.http.get("/a/open/tasks", headers=headers)).is_success
    assert (await node.http.get("/a/open")).is_success
