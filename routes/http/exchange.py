"""Carries one HTTP request from Hypercorn to Quart in one trio task.

Left to themselves they use three tasks, a nursery and a channel for each request, and those cost more than everything
that the node does for a task.
"""

from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

import trio
from hypercorn.protocol.ws_stream import WebsocketBuffer
from hypercorn.trio.task_group import TaskGroup, _handle
from quart import Request
from quart_trio.asgi import TrioASGIHTTPConnection, TrioASGIWebsocketConnection
from quart_trio.wrappers import TrioRequest
from werkzeug.datastructures import Headers, ImmutableHeadersMixin

from posthouse.routes.http.bodies import ArrivingBody
from posthouse.runtime.subscriptions import Signal

AsgiEvent = dict[str, Any]
UNREAD_MESSAGES = 10


class Arrivals:
    """ASGI's `receive`, which can also hand each event on as it comes."""

    def __init__(self) -> None:
        self._waiting: deque[AsgiEvent] = deque()
        self._take: Callable[[AsgiEvent], None] = self._waiting.append
        self._arrived = Signal()

    async def __call__(self) -> AsgiEvent:
        while not self._waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self._waiting.popleft()

    async def put(self, event: AsgiEvent) -> None:
        self._take(event)
        self._arrived.set()

    def forward_to(self, take: Callable[[AsgiEvent], None]) -> None:
        self._take = take
        while self._waiting:
            take(self._waiting.popleft())


class _BoundedMessage(WebsocketBuffer):
    """Hypercorn says that a WebSocket message is too big, and then keeps all of it that the peer goes on sending."""

    def extend(self, event: Any) -> None:
        if self.length > self.max_length:
            raise ConnectionAbortedError("the peer kept sending a message that is too big")
        super().extend(event)


async def spawn_app(group: TaskGroup, app: Any, config: Any, scope: Any, send: Any) -> Callable[[Any], Awaitable[None]]:
    """In place of the method of Hypercorn's task group."""
    if scope["type"] != "http":
        send.__self__.buffer = _BoundedMessage(config.websocket_max_message_size)
        return await TaskGroup.spawn_app(group, app, config, scope, send)
    arrivals = Arrivals()
    group.spawn(_handle, app, config, scope, arrivals, send, None, None)
    return arrivals.put


class Exchange(TrioASGIHTTPConnection):
    """Quart's `asgi_http_class`. A client that hangs up cancels its handler, as in Quart's own."""

    async def __call__(self, receive: Any, send: Any) -> None:
        request = self._create_request_from_scope(send)
        # What a tunnel exposes needs a nursery, to pass a body on while it waits for the reply.
        if not isinstance(receive, Arrivals) or self.scope["path"].startswith("/t/"):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self.handle_request, nursery, request, send)
                while True:
                    _take(request, nursery.cancel_scope, await receive())
                    await trio.lowlevel.checkpoint()
            return
        with trio.CancelScope() as connected:
            receive.forward_to(partial(_take, request, connected))
            try:
                await self._send_response(send, await self.app.handle_request(request))
            finally:
                receive.forward_to(_ignore)  # Otherwise the request is part of a cycle, and waits for the collector.

    def _create_request_from_scope(self, send: Any) -> Request:
        scope, path = self.scope, self.scope["path"]
        return _Request(
            scope["method"],
            scope["scheme"],
            path if path.startswith("/") else urlsplit(path).path,
            scope["query_string"],
            _IndexedHeaders(
                [(name.decode("latin-1").title(), text.decode("latin-1")) for name, text in scope["headers"]]
            ),
            "",
            scope["http_version"],
            max_content_length=self.app.config["MAX_CONTENT_LENGTH"],
            body_timeout=self.app.config["BODY_TIMEOUT"],
            send_push_promise=partial(self._send_push_promise, send),
            scope=scope,
        )


class SocketExchange(TrioASGIWebsocketConnection):
    """Quart's `asgi_websocket_class`. Since 0.23, its own reads ahead of the handler without bound."""

    async def __call__(self, receive: Any, send: Any) -> None:
        socket: Any = self._create_websocket_from_scope(send)
        arrived, messages = trio.open_memory_channel[bytes | str](UNREAD_MESSAGES)
        socket.receive = messages.receive
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self.handle_websocket, nursery, socket, send)
            while (event := await receive())["type"] != "websocket.disconnect":
                if event["type"] == "websocket.receive":
                    await arrived.send(event.get("bytes") or event.get("text") or "")
            nursery.cancel_scope.cancel()


def _take(request: Request, connected: trio.CancelScope, event: AsgiEvent) -> None:
    if event["type"] == "http.disconnect":
        connected.cancel()
    else:
        cast(ArrivingBody, request.body).take(event["body"], event["more_body"])


def _ignore(event: AsgiEvent) -> None:
    pass


class _Request(TrioRequest):
    body_class = ArrivingBody  # type: ignore[assignment]


class _IndexedHeaders(ImmutableHeadersMixin, Headers):  # type: ignore[misc]
    """Werkzeug's headers scan their list for each lookup, and raise and catch an error for each miss."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self._list = pairs
        self._first = dict(reversed(pairs))

    def __contains__(self, key: str) -> bool:
        return key.title() in self._first

    def get(self, key: str, default: Any = None, type: Any = None) -> Any:  # type: ignore[override]  # noqa: A002
        return super().get(key, default, type) if type else self._first.get(key.title(), default)

    def getlist(self, key: str, type: Any = None) -> list[Any]:  # noqa: A002
        return super().getlist(key, type) if key in self else []
