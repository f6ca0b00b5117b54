"""Plain HTTP to an agent whose tunnel runs with `--expose`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from functools import partial
from typing import Annotated
from urllib.parse import quote_from_bytes, urlsplit

import trio
from quart import Request, Response
from quart_trio.wrappers import TrioResponse
from werkzeug.datastructures import Headers as ResponseHeaders

from posthouse.actors.dispatch import WorkerSessions
from posthouse.actors.identity import ANYONE, AddressBook, Authenticator
from posthouse.providers.agents.exchanges import MAX_EXCHANGES, Exchange, Exchanges
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.callers import Callers
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.http.quart_internals import LiveRequest
from posthouse.runtime.rates import RateLimiter
from posthouse.wire.dispatch.exposure import check_target, headers_for_agent, headers_for_caller
from posthouse.wire.dispatch.tunnel import Fetch, Head, Headers
from posthouse.wire.errors import RateLimited, Refusal
from posthouse.wire.identity.principals import ANONYMOUS, Principal
from posthouse.wire.settings import Settings, Site, about

routes = Routes(API, tag="exposed")

# OPTIONS and HEAD come first, or Quart would answer them from the rule for GET.
METHODS = ("OPTIONS", "HEAD", "GET", "POST", "PUT", "PATCH", "DELETE")
HEAD_TIMEOUT_S = 300
_NODE_TOKENS = ("lgs_", "lgk_", "lgr_", "lgt_", "asm_")
_PRINTABLE = bytes(range(0x21, 0x7F)).replace(b"#", b"")


class ExposedSettings(Settings, frozen=True):
    exposed_rate: Annotated[
        int, about("Requests a minute to /t/ from one client address without a credential; 0 allows none.", ge=0)
    ] = 600


class AgentAway(Refusal):
    code, status = "BAD_GATEWAY", 502


class Visit:
    """One request, carried by a task that runs beside its handler."""

    def __init__(self, request: Request, body: AsyncGenerator[bytes, None]) -> None:
        assert isinstance(request, LiveRequest)
        self._request, self._body = request, body
        self._outcome: Head | Refusal = AgentAway(f"the agent did not answer within {HEAD_TIMEOUT_S} s")
        self._answered = trio.Event()

    async def respond(self, exchanges: Exchanges, base: str, target: str, headers: Headers) -> Response:
        exchange = exchanges.open()
        fetch = Fetch(exchange.number, self._request.method, base, target, headers)
        self._request.start_soon(partial(self._carry, exchange, fetch))
        with trio.move_on_after(HEAD_TIMEOUT_S):
            await self._answered.wait()
        if isinstance(head := self._outcome, Refusal):
            raise head
        response = TrioResponse(self._download(exchange), head.status)
        response.headers, response.timeout = ResponseHeaders(headers_for_caller(head.headers)), None
        return response

    async def _carry(self, exchange: Exchange, fetch: Fetch) -> None:
        with exchange:
            exchange.send_head(fetch)
            async with trio.open_nursery() as uploading:
                uploading.start_soon(self._upload, exchange)
                self._outcome = await exchange.head()
                uploading.cancel_scope.cancel()
            self._answered.set()
            await trio.sleep_forever()
        if not self._answered.is_set():
            self._refuse(AgentAway(exchange.aborted or "the agent hung up"))

    async def _download(self, exchange: Exchange) -> AsyncGenerator[bytes, None]:
        async with aclosing(exchange.read()) as body:
            async for data in body:
                yield data
        if not exchange.is_read_whole:
            self._request.handling.cancel()  # Only a cut connection tells the caller so.
            await trio.sleep_forever()

    async def _upload(self, exchange: Exchange) -> None:
        try:
            async with aclosing(self._body) as body:
                async for data in body:
                    await exchange.write(data)
        except Refusal as refusal:
            self._refuse(refusal)
        else:
            exchange.end()

    def _refuse(self, refusal: Refusal) -> None:
        self._outcome = refusal
        self._answered.set()


class Visitors:
    def __init__(
        self,
        book: AddressBook,
        sessions: WorkerSessions,
        authenticator: Authenticator,
        callers: Callers,
        bodies: Bodies,
        site: Site,
        settings: ExposedSettings,
    ) -> None:
        self._per_minute, self._limiter = settings.exposed_rate, RateLimiter()
        self._book, self._sessions, self._authenticator = book, sessions, authenticator
        self._callers, self._bodies, self._public_url = callers, bodies, site.public_url

    async def pass_on(self, request: Request, handle: str) -> Response:
        address, target = self._book.find(handle), _target(request)
        caller, headers = await self._without_node_credentials(request)
        origin = self._callers.origin_of(request)
        if caller is ANONYMOUS and (wait_s := self._limiter.take(origin, self._per_minute)):
            limit = f"the limit is {self._per_minute} a minute (--exposed-rate)"
            raise RateLimited(f"too many requests without a credential: {limit}", wait_s)
        base = f"{self._public_url}/t/{address.handle}"
        public = urlsplit(base)
        headers += [
            ("X-Forwarded-For", origin.partition("/")[0]),
            ("X-Forwarded-Proto", public.scheme),
            ("X-Forwarded-Host", public.netloc),
            ("X-Forwarded-Prefix", public.path),
        ]
        if "Transfer-Encoding" in request.headers:
            headers = [pair for pair in headers if pair[0] != "Content-Length"] + [("Transfer-Encoding", "chunked")]
        exchanges = self._sessions.exposing(address)
        if exchanges is None:
            raise AgentAway(f"@{address.handle} is offline, or its tunnel runs without --expose")
        if len(exchanges) >= MAX_EXCHANGES:
            raise RateLimited(f"@{address.handle} is serving {MAX_EXCHANGES} requests, which is the limit", 1)
        return await Visit(request, self._bodies.stream(request, caller)).respond(exchanges, base, target, headers)

    async def _without_node_credentials(self, request: Request) -> tuple[Principal, Headers]:
        """Any other `Authorization` is the agent's own business."""
        caller, kept = ANONYMOUS, []
        for name, value in headers_for_agent(list(request.headers.items())):
            if name == "Authorization":
                token = value.rpartition(" ")[2]
                with suppress(Refusal):
                    caller = await self._authenticator.identify(token)
                    continue
                if token.startswith(_NODE_TOKENS):
                    continue  # It may work again, as when a suspension ends.
            kept.append((name, value))
        return caller, kept


def _target(request: Request) -> str:
    """What follows the handle, as the caller encoded it."""
    rest = b"".join(request.scope["raw_path"].split(b"/", 3)[3:])
    query = b"?" + request.query_string if request.query_string else b""
    target = quote_from_bytes(b"/" + rest + query, _PRINTABLE)
    check_target(target)
    return target


async def call_base(handle: str, request: Request, visitors: Visitors) -> Response:
    """Passes the request to the base of an agent whose tunnel runs with `--expose`."""
    return await visitors.pass_on(request, handle)


async def call_path(handle: str, path: str, request: Request, visitors: Visitors) -> Response:
    """Passes the request to an agent whose tunnel runs with `--expose`, without cookies or the node's credentials."""
    return await visitors.pass_on(request, handle)


for method in METHODS:
    routes.route(method, "/t/{handle}", allow=ANYONE)(call_base)
    routes.route(method, "/t/{handle}/{path*}", allow=ANYONE)(call_path)
