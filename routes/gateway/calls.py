"""`/s/NAME` stands for a service's URL, so a provider's own client works with only its base URL and key changed."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

import msgspec
import trio
from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import ANYONE, Authenticator
from posthouse.actors.services import GATEWAY_CALLER, CallRelay, Gateway
from posthouse.providers.gateway.upstream import Forwarded
from posthouse.routes.http.admission import Admission
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.callers import WORKSPACE_HEADER
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import EXPECTED, ErrorEnvelope, ReplyBroken, as_refusal
from posthouse.routes.http.preferences import preferred_wait_s
from posthouse.routes.http.quart_internals import LiveRequest
from posthouse.routes.http.streams import Streams
from posthouse.runtime.context import precondition
from posthouse.wire.a2a.metadata import TASK_HEADER
from posthouse.wire.codec import encode
from posthouse.wire.errors import Refusal, Unauthenticated, Unavailable
from posthouse.wire.gateway import CALL_HEADER, OUTPUT_CAP_HEADER, NodeKeyRefused
from posthouse.wire.identity.principals import ANONYMOUS, Principal

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")

_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    504: "timeout_error",
}
_INERT = {"Cache-Control": "no-store", "Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}


class ModelErrorDetail(msgspec.Struct):
    type: str
    message: str
    code: str
    param: None = None


class ModelError(msgspec.Struct):
    """An error as both OpenAI's clients and Anthropic's read one."""

    error: ModelErrorDetail
    type: str = "error"


def _spell(refusal: Refusal) -> bytes:
    kind = _ERROR_TYPES.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
    return encode(ModelError(ModelErrorDetail(kind, str(refusal), refusal.code)))


ERRORS = ErrorEnvelope(ModelError, _spell)
routes = Routes(ERRORS, tag="gateway")


class GatewayDoor:
    def __init__(
        self, gateway: Gateway, authenticator: Authenticator, admission: Admission, bodies: Bodies, streams: Streams
    ) -> None:
        self._gateway, self._authenticator, self._admission = gateway, authenticator, admission
        self._bodies, self._streams = bodies, streams

    async def pass_on(self, request: Request, name: str, path: str) -> Response:
        try:
            caller = await self._identify(request)
            precondition.set(partial(self._authenticator.check_current, caller))
            with self._admission.admit(caller, 1, request), trio.CancelScope() as outlast, self._streams.scope(caller):
                return await self._relay(request, caller, name, path, outlast)
            self._authenticator.check_current(caller)
            raise Unavailable("the node is stopping; try again shortly")
        except EXPECTED as error:
            response = ERRORS.response(refusal := as_refusal(error))
            if refusal.status == 402 or isinstance(refusal, NodeKeyRefused):
                response.headers["X-Should-Retry"] = "false"
            return response

    async def _identify(self, request: Request) -> Principal:
        headers = request.headers
        token = headers.get("X-Api-Key", "").strip() or headers.get("Authorization", "").strip().rpartition(" ")[2]
        caller = await self._authenticator.identify(token, headers.get(WORKSPACE_HEADER, "")) if token else ANONYMOUS
        if caller.audience not in GATEWAY_CALLER.audiences:
            raise Unauthenticated(f"this needs {GATEWAY_CALLER.needs}")
        GATEWAY_CALLER.check(caller)
        return caller

    async def _relay(
        self, request: Request, caller: Principal, name: str, path: str, outlast: trio.CancelScope
    ) -> Response:
        assert isinstance(request, LiveRequest)
        headers, body = request.headers, await self._bodies.read(request, caller)
        wait_s = preferred_wait_s(headers)
        asked = Forwarded(request.method, path, request.query_string, headers, body)
        relay = await self._gateway.call(caller, name, asked, headers.get(TASK_HEADER, ""), wait_s, outlast)
        if relay.body is None:
            request.start_soon(partial(self._pump, relay, caller))
        reply_headers = relay.exchange.headers | _INERT
        if relay.call.id:
            reply_headers[CALL_HEADER] = relay.call.id
        if relay.call.lowered_cap is not None:
            reply_headers[OUTPUT_CAP_HEADER] = str(relay.call.lowered_cap)
        if relay.body is not None:
            content_type = reply_headers.pop("content-type", "application/octet-stream")
            return TrioResponse(relay.body, relay.exchange.status, reply_headers, content_type=content_type)
        reply_headers["X-Accel-Buffering"] = "no"
        return TrioResponse(_passed_on(relay), relay.exchange.status, reply_headers)

    async def _pump(self, relay: CallRelay, caller: Principal) -> None:
        with self._streams.scope(caller):
            await relay.pump()


async def _passed_on(relay: CallRelay) -> AsyncGenerator[bytes, None]:
    async with aclosing(relay.stream()) as stream:
        async for lines in stream:
            yield lines
    if not relay.is_complete:
        raise ReplyBroken


async def call_service(name: str, path: str, request: Request, door: GatewayDoor) -> Response:
    """Holds the most that the call can cost, passes it to the provider, and charges what the provider reports.

    Send a task token, an address token or an API key as `Authorization: Bearer` or as `x-api-key`.
    """
    return await door.pass_on(request, name, path)


for method in METHODS:
    routes.route(method, "/s/{name}/{path*}", allow=ANYONE)(call_service)
