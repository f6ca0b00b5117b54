"""A2A over JSON-RPC."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any

from msgspec import UNSET
from quart import Request, Response

from posthouse.actors.access.rules import ANYONE
from posthouse.actors.tasks.feeds import Feed
from posthouse.actors.tasks.messages import Call
from posthouse.actors.tasks.operations import Tasks
from posthouse.routes.a2a.calls import Calls, check_version
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import EXPECTED, JSON_RPC, as_refusal, json_response
from posthouse.routes.http.streams import HEARTBEAT, Streams, frame
from posthouse.wire.a2a import jsonrpc, protojson
from posthouse.wire.a2a.errors import InvalidRequest, MethodNotFound
from posthouse.wire.a2a.jsonrpc import CallId
from posthouse.wire.a2a.types import ListRequest, SendRequest, TaskRequest
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid, Malformed, NotFound, Refusal, UnsupportedMedia
from posthouse.wire.identity import Principal

routes = Routes(JSON_RPC)

METHODS: dict[str, tuple[type, Callable[[Tasks, Call, Any], Awaitable[Any]]]] = {
    "SendMessage": (SendRequest, Tasks.send),
    "SendStreamingMessage": (SendRequest, Tasks.stream),
    "GetTask": (TaskRequest, Tasks.get),
    "ListTasks": (ListRequest, Tasks.page),
    "CancelTask": (TaskRequest, Tasks.cancel),
    "SubscribeToTask": (TaskRequest, Tasks.subscribe),
}


@routes.post("/a/{handle}/rpc", allow=ANYONE, reply=jsonrpc.Outcome)
async def rpc(
    handle: str, request: Request, caller: Principal, calls: Calls, bodies: Bodies, tasks: Tasks, streams: Streams
) -> Response:
    """Calls an address with A2A's JSON-RPC binding. The address's access decides who may."""
    call = calls.of(request, caller, handle)
    call_id: CallId = None
    try:
        envelope = _parse(await bodies.read_json(request, caller))
        call_id = None if envelope.id is UNSET else envelope.id
        check_version(request)
        if envelope.method not in METHODS:
            raise MethodNotFound(f"there is no method {envelope.method[:64]!r}")
        params_type, operation = METHODS[envelope.method]
        result = await operation(tasks, call, protojson.read(envelope.params, params_type))
    except EXPECTED as error:
        return _failure(call_id, as_refusal(error))
    if isinstance(result, AsyncGenerator):
        return streams.response(caller, _frames(call_id, result))
    return json_response(jsonrpc.success(call_id, encode(result)))


def _parse(body: bytes) -> jsonrpc.Call:
    try:
        return decode(body, jsonrpc.Call)
    except Malformed:
        raise
    except Invalid as error:
        raise InvalidRequest(f"not a JSON-RPC 2.0 request: {error}") from None


def _failure(call_id: CallId, refusal: Refusal) -> Response:
    """The protocol's own errors travel as HTTP 200, where clients look for them. The rest keep their status."""
    body = jsonrpc.failure(call_id, refusal)
    if isinstance(refusal, Invalid | NotFound | UnsupportedMedia):
        return json_response(body)
    return JSON_RPC.response(refusal, body)


async def _frames(call_id: CallId, feed: Feed) -> AsyncGenerator[bytes, None]:
    try:
        async with aclosing(feed):
            async for events in feed:
                yield b"".join([frame(jsonrpc.success(call_id, event)) for event in events]) or HEARTBEAT
    except EXPECTED as error:
        yield frame(jsonrpc.failure(call_id, as_refusal(error)), "error")
