"""A connection pool whose cost for each request does not grow with the requests under way.

httpcore's pool looks at every connection whenever a request starts or ends, and offers one idle connection to all who
wait. At 400 requests at once it does a fifth of the work that it does at 8.
"""

import ssl
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from functools import partial
from typing import Any, Self, cast

import httpcore
import trio
from httpcore import AsyncHTTPConnection

MAX_IDLE = 256
# Shorter than servers commonly keep one, so that a request does not meet a connection that is closing.
IDLE_S = 2

Origin = tuple[bytes, bytes, int]


class ConnectionPool:
    def __init__(self, tls: ssl.SSLContext, dialer: httpcore.AsyncNetworkBackend) -> None:
        self._connect = partial(AsyncHTTPConnection, ssl_context=tls, keepalive_expiry=IDLE_S, network_backend=dialer)
        # Both in the order in which the connections fell idle.
        self._idle: dict[AsyncHTTPConnection, Origin] = {}
        self._by_origin: dict[Origin, dict[AsyncHTTPConnection, None]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        while self._idle:
            await _close(self._take(next(iter(self._idle))))

    async def handle_async_request(self, request: httpcore.Request) -> httpcore.Response:
        if request.url.scheme not in (b"http", b"https"):
            raise httpcore.UnsupportedProtocol("the URL must start with http:// or https://")
        target = request.url.origin
        origin = (target.scheme, target.host, target.port)
        connection = await self._reusable(origin) or self._connect(target)
        try:
            response = await connection.handle_async_request(request)
        except BaseException:
            await _close(connection)
            raise
        assert isinstance(response.stream, AsyncIterable)
        response.stream = _Body(response.stream, partial(self._put_back, connection, origin))
        return response

    async def _reusable(self, origin: Origin) -> AsyncHTTPConnection | None:
        while origin in self._by_origin:
            connection = self._take(next(reversed(self._by_origin[origin])))
            if not connection.has_expired():
                return connection
            await _close(connection)
        return None

    async def _put_back(self, connection: AsyncHTTPConnection, origin: Origin) -> None:
        if not connection.is_available():
            return  # Its reply was not read to the end, or the server does not keep connections.
        self._idle[connection] = origin
        self._by_origin.setdefault(origin, {})[connection] = None
        if (oldest := next(iter(self._idle))).has_expired() or len(self._idle) > MAX_IDLE:
            await _close(self._take(oldest))

    def _take(self, connection: AsyncHTTPConnection) -> AsyncHTTPConnection:
        origin = self._idle.pop(connection)
        del self._by_origin[origin][connection]
        if not self._by_origin[origin]:
            del self._by_origin[origin]
        return connection


class _Body:
    def __init__(self, stream: AsyncIterable[bytes], on_close: Callable[[], Awaitable[None]]) -> None:
        self._stream, self._on_close = stream, on_close

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        with trio.CancelScope(shield=True):
            await cast(Any, self._stream).aclose()
            await self._on_close()


async def _close(connection: AsyncHTTPConnection) -> None:
    with trio.CancelScope(shield=True):
        await connection.aclose()
