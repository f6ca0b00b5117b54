"""A2A over HTTP+JSON."""

from quart import Request, Response

from posthouse.actors.identity import A2A_CALLER
from posthouse.routes.a2a.calls import Calls, requested_version
from posthouse.routes.a2a.methods import Empty, Methods
from posthouse.routes.http.endpoints import Routes, Sse
from posthouse.routes.http.envelopes import REST
from posthouse.routes.http.replies import JsonReplies
from posthouse.routes.http.streams import Streams
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.errors import VersionNotSupported
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.a2a.push import PushConfig, PushConfigPage, PushConfigRequest, PushListRequest
from posthouse.wire.a2a.types import Event, HistoryLength, ListRequest, SendRequest, Task, TaskPage, TaskRequest
from posthouse.wire.identity.principals import Principal

routes = Routes(REST, tag="a2a.rest")

_TASK = "/a/{handle}/tasks/{task_id}"
_CONFIGS = _TASK + "/pushNotificationConfigs"


class HttpJson:
    def __init__(self, calls: Calls, methods: Methods, streams: Streams, replies: JsonReplies) -> None:
        self._calls, self._methods, self._streams, self._replies = calls, methods, streams, replies

    async def respond(self, request: Request, caller: Principal, handle: str, name: str, params: Proto) -> Response:
        call, method = self._calls.of(request, caller, handle), self._methods.by_name[name]
        if requested_version(request) == "0.3":
            raise VersionNotSupported(f"A2A 0.3 is served only over JSON-RPC, at /a/{call.address.handle}/rpc")
        result = await method.run(call, params)
        if method.streams:
            response = self._streams.response(caller, self._methods.frames(method, result, REST.spell))
        else:
            response = await self._replies.response(method.pieces(result))
        return self._calls.name_extensions(call, response)


class HistoryLengthQuery(Proto):
    history_length: HistoryLength | None = None


class PushPageQuery(Proto):
    page_size: int = 0
    page_token: str = ""


@routes.post("/a/{handle}/message:send", allow=A2A_CALLER, reply=Event)
async def send_message(handle: str, body: SendRequest, request: Request, caller: Principal, a2a: HttpJson) -> Response:
    """Sends a message, and waits until its task ends or asks something, unless told to return at once."""
    return await a2a.respond(request, caller, handle, "SendMessage", body)


@routes.post("/a/{handle}/message:stream", allow=A2A_CALLER, reply=Sse[Event])
async def stream_message(
    handle: str, body: SendRequest, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """Sends a message, and streams its task until it ends or asks something."""
    return await a2a.respond(request, caller, handle, "SendStreamingMessage", body)


@routes.get("/a/{handle}/tasks", allow=A2A_CALLER, reply=TaskPage)
async def list_tasks(handle: str, query: ListRequest, request: Request, caller: Principal, a2a: HttpJson) -> Response:
    """The caller's tasks at this address, most recently changed first."""
    return await a2a.respond(request, caller, handle, "ListTasks", query)


@routes.get(_TASK, allow=A2A_CALLER, reply=Task)
async def get_task(
    handle: str, task_id: str, query: HistoryLengthQuery, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """One of the caller's tasks."""
    return await a2a.respond(request, caller, handle, "GetTask", TaskRequest(task_id, query.history_length))


@routes.post(_TASK + ":cancel", allow=A2A_CALLER, reply=Task)
async def cancel_task(handle: str, task_id: str, request: Request, caller: Principal, a2a: HttpJson) -> Response:
    """Cancels a task, and what it delegated."""
    return await a2a.respond(request, caller, handle, "CancelTask", TaskRequest(task_id))


@routes.get(_TASK + ":subscribe", allow=A2A_CALLER, reply=Sse[Event])
@routes.post(_TASK + ":subscribe", allow=A2A_CALLER, reply=Sse[Event])
async def subscribe_to_task(handle: str, task_id: str, request: Request, caller: Principal, a2a: HttpJson) -> Response:
    """Streams a snapshot of a task, then every event until it ends."""
    return await a2a.respond(request, caller, handle, "SubscribeToTask", TaskRequest(task_id))


@routes.post(_CONFIGS, allow=A2A_CALLER, reply=PushConfig)
async def create_push_config(
    handle: str, task_id: str, body: PushConfig, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """Has the task's later events posted to a URL."""
    body.task_id = task_id
    return await a2a.respond(request, caller, handle, "CreateTaskPushNotificationConfig", body)


@routes.get(_CONFIGS, allow=A2A_CALLER, reply=PushConfigPage)
async def list_push_configs(
    handle: str, task_id: str, query: PushPageQuery, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """Where the task's events are posted."""
    params = PushListRequest(task_id, query.page_size, query.page_token)
    return await a2a.respond(request, caller, handle, "ListTaskPushNotificationConfigs", params)


@routes.get(_CONFIGS + "/{config_id*}", allow=A2A_CALLER, reply=PushConfig)
async def get_push_config(
    handle: str, task_id: str, config_id: str, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """One push config."""
    params = PushConfigRequest(task_id, config_id)
    return await a2a.respond(request, caller, handle, "GetTaskPushNotificationConfig", params)


@routes.delete(_CONFIGS + "/{config_id*}", allow=A2A_CALLER, status=200, reply=Empty)
async def delete_push_config(
    handle: str, task_id: str, config_id: str, request: Request, caller: Principal, a2a: HttpJson
) -> Response:
    """Stops posting to a URL. Deleting again succeeds."""
    params = PushConfigRequest(task_id, config_id)
    return await a2a.respond(request, caller, handle, "DeleteTaskPushNotificationConfig", params)


@routes.get("/a/{handle}/extendedAgentCard", allow=A2A_CALLER, reply=Card)
async def extended_card(handle: str, request: Request, caller: Principal, a2a: HttpJson) -> Response:
    """The card of an address that is not public, as this credential may see it."""
    return await a2a.respond(request, caller, handle, "GetExtendedAgentCard", Empty())
