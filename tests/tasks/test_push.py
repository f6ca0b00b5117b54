import pytest
from a2a.compat.v0_3.types import Task as Task03
from a2a.types import StreamResponse
from google.protobuf.json_format import Parse

from posthouse.actors.dispatch.dispatcher import Deadlines
from posthouse.providers.agents.echo import Echo
from tests.support.a2a import RpcError, fold, message, output_of
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet
from tests.support.receiver import LOOPBACK, start_receiver

CREATE, GET, DELETE = (f"{verb}TaskPushNotificationConfig" for verb in ("Create", "Get", "Delete"))
LIST = "ListTaskPushNotificationConfigs"


@pytest.fixture
async def node(start_node):
    return await start_node(LOOPBACK)


@pytest.fixture
async def receiver(nursery):
    return await start_receiver(nursery)


@pytest.fixture
async def agent(node, owner):
    return await node.add_agent(owner, "helper", access="public")


async def start_with_push(caller, url, task_id="", **config):
    configuration = {"returnImmediately": True, "taskPushNotificationConfig": {"url": url, **config}}
    return (await caller.call("SendMessage", message=message(taskId=task_id), configuration=configuration))["task"]


async def pushed_until(receiver, state="COMPLETED"):
    await eventually(lambda: receiver.requests and f"TASK_STATE_{state}".encode() in receiver.requests[-1].body)
    for request in receiver.requests:
        Parse(request.body, StreamResponse())
    return [request.json for request in receiver.requests]


def states(events):
    return [event["statusUpdate"]["status"]["state"][11:] for event in events if "statusUpdate" in event]


async def test_an_inline_config_gets_each_event_with_both_headers(node, caller, puppet, receiver):
    authentication = {"scheme": "Bearer", "credentials": " open-sesame\n"}
    task = await start_with_push(caller, receiver.url, token="t0ken", authentication=authentication)
    turn = await puppet.next()
    await turn.status("working")
    await turn.chunk("a", "b")
    await turn.finish()
    events = await pushed_until(receiver)
    assert (states(events), fold(events)) == (["WORKING", "COMPLETED"], "ab")
    assert {update["taskId"] for event in events for update in event.values()} == {task["id"]}
    names = ("Authorization", "X-A2A-Notification-Token", "Content-Type")
    assert {tuple(request.headers[name] for name in names) for request in receiver.requests} == {
        ("Bearer open-sesame", "t0ken", "application/a2a+json")
    }
    assert turn.delivery.request.configuration.task_push_notification_config is None
    stored = b"".join(path.read_bytes() for path in node.folder.iterdir() if path.is_file())
    assert b"open-sesame" not in stored


async def test_a_message_that_is_sent_again_adds_its_new_config(caller, receiver):
    sent = message()
    for path in ("/old", "/new", "/new"):
        configuration = {"returnImmediately": True, "taskPushNotificationConfig": {"url": receiver.url + path}}
        task = (await caller.call("SendMessage", message=sent, configuration=configuration))["task"]
    listed = await caller.call("ListTaskPushNotificationConfigs", taskId=task["id"])
    assert sorted(config["url"].removeprefix(receiver.url) for config in listed["configs"]) == ["/new", "/old"]


async def test_a_receiver_that_is_behind_gets_chunks_joined(caller, puppet, receiver):
    receiver.hold()
    task = await start_with_push(caller, receiver.url)
    turn = await puppet.next()
    for index in range(1500):
        await turn.chunk(f"{index} ", artifact="one")
        await turn.chunk(f"{-index} ", artifact="other")
    await turn.chunk("replaced", artifact="other", append=False)
    await turn.finish()
    finished = await caller.wait(task, "completed")
    receiver.release()
    events = await pushed_until(receiver)
    assert fold(events) == output_of(finished)
    assert len(events) < 15


async def test_a_retry_repeats_the_joined_push_exactly(node, caller, puppet, receiver):
    receiver.hold()
    receiver.answer(200, 500)
    task = await start_with_push(caller, receiver.url)
    turn = await puppet.next()
    await turn.status("working")
    await turn.chunk("a", "b", "c")
    await turn.finish()
    await caller.wait(task, "completed")
    receiver.release()
    await receiver.wait(2)
    await node.restart()
    node.clock.skip(3)
    _, failed, again, _ = await pushed_until(receiver)
    assert failed == again and fold([again]) == "abc"


async def test_a_redelivery_pushes_a_fresh_snapshot(start_node, receiver):
    node = await start_node(LOOPBACK, Deadlines(lease_grace_s=0.05))
    owner = await node.add_person("alice")
    agent = await node.add_agent(owner, "helper")
    tunnel = await node.connect(agent, puppet := Puppet())
    await start_with_push(node.caller(owner, agent), receiver.url)
    await (await puppet.next()).chunk("stale", artifact="draft")
    await receiver.wait(1)
    tunnel.scope.cancel()
    await node.connect(agent, Echo())
    assert fold(await pushed_until(receiver)) == "hello"


async def test_a_config_outlives_a_restart_and_stops_when_deleted(node, caller, receiver, nursery):
    task, silenced = await caller.start(), await start_receiver(nursery)
    await caller.call(CREATE, taskId=task["id"], url=receiver.url)
    await caller.call(CREATE, taskId=task["id"], url=silenced.url, id="second")
    await caller.call(DELETE, taskId=task["id"], id="second")
    await node.restart()
    await caller.cancel(task)
    assert states(await pushed_until(receiver, "CANCELED")) == ["CANCELED"]
    assert silenced.connections == 0


async def test_configs_on_a_finished_task_are_stored_listed_and_deleted(caller):
    task_id = (await caller.cancel(await caller.start()))["id"]
    unnamed = await caller.call(CREATE, taskId=task_id, url="https://one.invalid/")
    assert await caller.call(CREATE, taskId=task_id, url="https://one.invalid/") == unnamed
    await caller.call(CREATE, taskId=task_id, url="https://old.invalid/", id="名前")
    named = await caller.call(CREATE, taskId=task_id, url="https://two.invalid/", id="名前", token="t")
    assert named == {"taskId": task_id, "id": "名前", "url": "https://two.invalid/", "token": "t"}
    assert await caller.call(GET, taskId=task_id, id="名前") == named
    first = await caller.call(LIST, taskId=task_id, pageSize=1)
    second = await caller.call(LIST, taskId=task_id, pageToken=first["nextPageToken"])
    assert (first["configs"], second) == ([unnamed], {"configs": [named], "nextPageToken": ""})
    for _ in range(2):
        await caller.call(DELETE, taskId=task_id, id="名前")
    with pytest.raises(RpcError, match="-32001 the task has no such push"):
        await caller.call(GET, taskId=task_id, id="名前")


async def test_bad_configs_are_refused_by_name_and_open_no_task(caller):
    for config, cause in [
        ({"url": "mailto:me@example.com"}, "`url`"),
        ({"url": "https://a.invalid", "token": "a\r\nb: c"}, "`token`"),
        ({"url": "https://a.invalid", "authentication": {"scheme": "two words"}}, "scheme"),
        ({"url": "https://a.invalid", "authentication": {"scheme": "Basic", "credentials": "é"}}, "credentials"),
    ]:
        with pytest.raises(RpcError, match=f"-32602.*{cause}"):
            await start_with_push(caller, **config)
    assert (await caller.call("ListTasks"))["tasks"] == []

    task = await caller.start()
    for index in [*range(10), 0]:
        await caller.call(CREATE, taskId=task["id"], url=f"https://a.invalid/{index}")
    with pytest.raises(RpcError, match="at most 10"):
        await caller.call(CREATE, taskId=task["id"], url="https://a.invalid/more")
    with pytest.raises(RpcError, match="at most 10"):
        await start_with_push(caller, "https://a.invalid/more", task["id"])


async def test_another_sender_finds_no_task_to_set_push_on(node, owner, agent, caller, receiver):
    task = await start_with_push(caller, "https://a.invalid", id="mine")
    bob, other_handle = await node.add_person("bob"), await node.add_agent(owner, "other", access="public")
    for stranger in [
        node.caller(who, to) for who, to in [(bob, agent), (None, agent), (bob, other_handle), (owner, other_handle)]
    ]:
        for method in (CREATE, GET, LIST, DELETE):
            with pytest.raises(RpcError, match="-32001 no such task"):
                await stranger.call(method, taskId=task["id"], id="mine", url=receiver.url)
        with pytest.raises(RpcError, match="-32001"):
            await start_with_push(stranger, receiver.url, task["id"])
    assert [config["url"] for config in (await caller.call(LIST, taskId=task["id"]))["configs"]] == [
        "https://a.invalid"
    ]


async def test_by_default_a_loopback_listener_gets_nothing(start_node, receiver):
    node = await start_node()
    owner = await node.add_person("alice")
    caller = node.caller(owner, await node.add_agent(owner, "helper"))
    with pytest.raises(RpcError, match="--allow-private"):
        await start_with_push(caller, receiver.url)
    await caller.cancel(await start_with_push(caller, f"http://localhost:{receiver.port}"))
    assert "--allow-private" in await eventually(lambda: node.db.value("SELECT error FROM delivery_attempts"))
    assert receiver.connections == 0


async def test_a_0_3_caller_is_pushed_whole_0_3_tasks(node, owner, puppet, receiver):
    config = {"url": receiver.url, "authentication": {"schemes": ["Bearer"], "credentials": "old"}}
    said = {"kind": "message", "messageId": "m", "role": "user", "parts": [{"kind": "text", "text": "hello"}]}
    params = {"message": said, "configuration": {"blocking": False, "pushNotificationConfig": config}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": params}
    assert "result" in (await node.http.post("/a/helper/rpc", json=call, headers=bearer(owner.token))).json()
    turn = await puppet.next()
    await turn.status("working")
    await receiver.wait(1)
    await turn.chunk("a", "b")
    await turn.finish()
    working, completed = [Task03.model_validate(request.json) for request in await receiver.wait(2)]
    assert (working.status.state, working.artifacts, completed.status.state) == ("working", None, "completed")
    assert output_of(receiver.requests[1].json) == "ab"
    assert receiver.requests[1].headers["Authorization"] == "Bearer old"
