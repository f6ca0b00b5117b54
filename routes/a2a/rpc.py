"""A2A over JSON-RPC."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import msgspec
import trio
from msgspec import UNSET, Raw, UnsetType, structs
from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import A2A_CALLER
from posthouse.actors.tasks import AddressCall
from posthouse.routes.a2a.calls import Calls, requested_version
from posthouse.routes.a2a.methods import Empty, Method, Methods
from posthouse.routes.http.admission import Admission
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.endpoints import Routes, Sse
from posthouse.routes.http.envelopes import EXPECTED, JSON_RPC, as_refusal, json_response, set_retry_after
from posthouse.routes.http.replies import JsonReplies, Piece, size_of
from posthouse.routes.http.streams import Streams
from posthouse.runtime.errors import NoAnswer
from posthouse.wire.a2a import jsonrpc
from posthouse.wire.a2a.errors import InvalidRequest, UnsupportedOperation
from posthouse.wire.a2a.jsonrpc import CallId
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.codec import decode
from posthouse.wire.errors import Invalid, Malformed, NotFound, Refusal, TooLarge, UnsupportedMedia
from posthouse.wire.identity.principals import Principal
from posthouse.wire.json_limits import ItemCount, may_have_too_many
from posthouse.wire.settings import Limits

routes = Routes(JSON_RPC, tag="a2a.rpc")

# These travel as HTTP 200, where clients look for them. The rest keep their status.
_PROTOCOL_ERRORS = (Invalid, NotFound, UnsupportedMedia)
_BATCH = re.compile(rb"\s*+\[")


class JsonRpc:
    def __init__(
        self,
        calls: Calls,
        methods: Methods,
        bodies: Bodies,
        streams: Streams,
        limits: Limits,
        admission: Admission,
        replies: JsonReplies,
    ) -> None:
        self.admission, self.replies = admission, replies
        self.calls, self.methods, self.limits, self.bodies, self._streams = calls, methods, limits, bodies, streams

    async def respond(self, request: Request, call: AddressCall) -> Response:
        try:
            body = await self.bodies.read_json(request, call.caller)
            if _BATCH.match(body):
                return await _Batch(self, request, call).respond(body)
            envelope = await self.bodies.parse(_parse, body)
        except EXPECTED as error:
            return _failure(None, as_refusal(error))
        return await self._respond_to(envelope, request, call)

    async def params_of(self, method: Method, envelope: jsonrpc.Call, count: Callable[[Raw, Any], None]) -> Any:
        def read(given: Raw) -> Any:
            count(given, method.params_type)
            return method.read(given)

        params = await self.bodies.parse(read, envelope.params)
        if envelope.id is UNSET and isinstance(params, SendRequest):
            params.configuration.return_immediately = True  # Nobody waits for a notification's result.
        return params

    async def _respond_to(self, envelope: jsonrpc.Call, request: Request, call: AddressCall) -> Response:
        call_id = envelope.id
        try:
            method = self.methods.find(envelope.method, requested_version(request))
            params = await self.params_of(method, envelope, ItemCount(self.limits).add)
            result = await method.run(_in_version(call, method), params)
            if call_id is not UNSET and not method.streams:
                return await self.replies.response(_success(call_id, method.pieces(result)))
        except EXPECTED as error:
            if call_id is UNSET and isinstance(error, _PROTOCOL_ERRORS):
                return _no_content()
            return _failure(None if call_id is UNSET else call_id, as_refusal(error))
        if call_id is UNSET:
            return _no_content()
        writes = self.methods.frames(method, result, partial(jsonrpc.failure, call_id), *jsonrpc.around_result(call_id))
        return self._streams.response(call.caller, writes)


@routes.post(
    "/a/{handle}/rpc",
    allow=A2A_CALLER,
    takes=jsonrpc.Call | list[jsonrpc.Call],
    reply=(jsonrpc.Outcome | list[jsonrpc.Outcome], Sse[jsonrpc.Outcome], None),
)
async def rpc(handle: str, request: Request, caller: Principal, binding: JsonRpc) -> Response:
    """Calls an address with A2A 1.0 or 0.3 over JSON-RPC. The address's access decides who may.

    The calls of a batch run at the same time, and none of them may stream. A notification gets 204.
    """
    call = binding.calls.of(request, caller, handle)
    return binding.calls.name_extensions(call, await binding.respond(request, call))


class _BatchCall(msgspec.Struct):
    position: int
    id: CallId | UnsetType
    params: Any


class _Batch:
    def __init__(self, binding: JsonRpc, request: Request, call: AddressCall) -> None:
        self._binding, self._request, self._call = binding, request, call
        self._results: dict[int, tuple[CallId, list[Piece]]] = {}
        self._retry_after_s = 0

    async def respond(self, body: bytes) -> Response:
        limits, count = self._binding.limits, ItemCount(self._binding.limits)
        self._count = count.add_exactly if may_have_too_many(len(body), limits) else count.add
        items = await self._binding.bodies.parse(self._split, body)
        if not items:
            raise InvalidRequest("a batch needs at least one call")
        if len(items) > limits.max_batch_calls:
            raise InvalidRequest(f"the batch has {len(items)} calls: {limits.past('max_batch_calls')}")
        self._version, self._replies = requested_version(self._request), [list[Piece]() for _ in items]
        with self._binding.admission.admit(self._call.caller, len(items) - 1):
            by_method = await self._by_method(items)
            async with trio.open_nursery() as nursery:
                for method, calls in by_method:
                    for together in [calls] if method.run_all else [[one] for one in calls]:
                        nursery.start_soon(self._answer, method, together)
        self._add_results()
        pieces = [piece for reply in self._replies if reply for piece in (b",", *reply)]
        response = await self._binding.replies.response([b"[", *pieces[1:], b"]"]) if pieces else _no_content()
        set_retry_after(response, self._retry_after_s or None)
        return response

    def _split(self, body: bytes) -> list[Raw]:
        ItemCount(self._binding.limits).add(body, list[Empty])
        return decode(body, list[Raw])

    async def _by_method(self, items: list[Raw]) -> Iterable[tuple[Method, list[_BatchCall]]]:
        """Reads the calls, and answers those that are at fault."""
        found: dict[str, tuple[Method, list[_BatchCall]]] = {}
        for position, item in enumerate(items):
            call_id: CallId | UnsetType = None
            try:
                envelope = await self._binding.bodies.parse(_parse, item)
                call_id, name = envelope.id, envelope.method
                if position:  # The request itself has paid for the first.
                    self._binding.calls.rate.spend(self._request, self._call.caller)
                if name not in found:
                    found[name] = self._binding.methods.find(name, self._version), []
                method, calls = found[name]
                if method.streams:
                    raise UnsupportedOperation(f"{name} streams, so it cannot be part of a batch")
                calls.append(
                    _BatchCall(position, call_id, await self._binding.params_of(method, envelope, self._count))
                )
            except EXPECTED as error:
                self._fail(position, call_id, error)
        return [(method, calls) for method, calls in found.values() if calls]

    async def _answer(self, method: Method, calls: list[_BatchCall]) -> None:
        call = _in_version(self._call, method)
        try:
            if method.run_all is None:
                results = [await method.run(call, calls[0].params)]
            else:
                results = await method.run_all(call, [one.params for one in calls])
        except EXPECTED as error:
            results = [error] * len(calls)
        for one, result in zip(calls, results, strict=True):
            if isinstance(result, EXPECTED):
                self._fail(one.position, one.id, result)
            elif one.id is not UNSET:
                self._results[one.position] = one.id, method.pieces(result)

    def _fail(self, position: int, call_id: CallId | UnsetType, error: Refusal | NoAnswer) -> None:
        refusal = as_refusal(error)
        self._retry_after_s = max(self._retry_after_s, refusal.retry_after_s or 0)
        if call_id is not UNSET:
            self._replies[position] = [jsonrpc.failure(call_id, refusal)]

    def _add_results(self) -> None:
        """A few bytes of request must not make the node send a hundred of the largest tasks."""
        limits = self._binding.limits
        room_bytes = limits.max_output_bytes
        for position, (call_id, result) in sorted(self._results.items()):
            if room_bytes < 0:
                no_room = "this call was carried out, but the batch has no room for its result"
                self._fail(position, call_id, TooLarge(f"{no_room}: {limits.past('max_output_bytes')}"))
            else:
                room_bytes -= size_of(result)
                self._replies[position] = _success(call_id, result)


def _success(call_id: CallId, result: list[Piece]) -> list[Piece]:
    if len(result) == 1 and isinstance(result[0], bytes):
        return [jsonrpc.success(call_id, result[0])]
    head, tail = jsonrpc.around_result(call_id)
    return [head, *result, tail]


def _in_version(call: AddressCall, method: Method) -> AddressCall:
    return call if method.version == call.version else structs.replace(call, version=method.version)


def _parse(body: bytes | Raw) -> jsonrpc.Call:
    try:
        return decode(body, jsonrpc.Call)
    except Malformed:
        raise
    except Invalid as error:
        raise InvalidRequest(f"not a JSON-RPC 2.0 request: {error}") from None


def _failure(call_id: CallId, refusal: Refusal) -> Response:
    body = jsonrpc.failure(call_id, refusal)
    return json_response(body) if isinstance(refusal, _PROTOCOL_ERRORS) else JSON_RPC.response(refusal, body)


def _no_content() -> Response:
    return TrioResponse(b"", 204)
