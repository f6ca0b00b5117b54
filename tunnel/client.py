"""Keeps a worker connected to its node."""

import logging
import random
import ssl
from collections.abc import Awaitable, Callable
from math import inf

import httpx
import trio
import trio_websocket
from trio_websocket import WebSocketConnection

from posthouse.providers.agents.backend import Backend
from posthouse.providers.agents.worker import Worker, WorkerOptions
from posthouse.runtime.subscriptions import Subscription
from posthouse.tunnel.exposure import Exposure, Visits
from posthouse.wire.dispatch import tunnel
from posthouse.wire.dispatch.tunnel import Ack, ExchangeFrame, Frame, FromNode, Goodbye, Unpacker, Welcome, pack
from posthouse.wire.errors import Refusal

log = logging.getLogger(__name__)

FIRST_RETRY_S = 0.25
SLOWEST_RETRY_S = 15.0
STABLE_AFTER_S = 10.0
CONNECT_TIMEOUT_S = 20.0
FAREWELL_S = 5.0


class TunnelRefused(Exception):
    """Reconnecting cannot help."""


class Tunnel:
    def __init__(
        self,
        server: str,
        token: str,
        backend: Backend,
        options: WorkerOptions,
        on_welcome: Callable[[Welcome], object] = lambda welcome: None,
        exposure: Exposure | None = None,
    ) -> None:
        self._server = httpx.URL(server)
        self._token, self._backend, self._options, self._on_welcome = token, backend, options, on_welcome
        self._exposure = exposure
        self._socket: WebSocketConnection | None = None
        self._sending = trio.Lock()
        self._stop, self._drain_s = trio.Event(), 0.0
        self._leaving = False
        # The node has stored something over this connection, so losing it is no reason to back off further.
        self._was_acknowledged = False

    def stop(self, drain_s: float = 0) -> None:
        """Has `run` take no more tasks, finish what it can in `drain_s`, give the rest back to the node, and return."""
        self._drain_s = drain_s
        self._stop.set()

    async def run(self) -> None:
        """Raises `TunnelRefused` if the node will not have this tunnel."""
        async with trio.open_nursery() as nursery:
            worker = Worker(self._backend, self._options, nursery)
            nursery.start_soon(self._leave_when_stopped, worker, nursery.cancel_scope)
            refusal = await self._stay_connected(worker)
            nursery.cancel_scope.cancel()
        if not self._stop.is_set():
            raise TunnelRefused(refusal)

    async def _leave_when_stopped(self, worker: Worker, scope: trio.CancelScope) -> None:
        await self._stop.wait()
        await worker.drain(self._drain_s)
        # Results that the node has not heard of would be worked for again, so they are worth the wait of a drain.
        with trio.move_on_after(FAREWELL_S if worker.is_idle else max(FAREWELL_S, self._drain_s)):
            await worker.flush()
            if (socket := self._socket) is not None:
                self._leaving = True
                try:
                    await self._send(socket, [Goodbye()])
                except trio_websocket.ConnectionClosed:
                    pass
                else:
                    await trio.sleep_forever()  # The node closes the connection once it has heard.
        scope.cancel()

    async def _stay_connected(self, worker: Worker) -> str:
        """Returns why it has given up."""
        pause_s = FIRST_RETRY_S
        while True:
            started, self._was_acknowledged = trio.current_time(), False
            trouble = await self._connect(worker)
            if self._leaving or _is_final(trouble):
                return _describe(trouble)
            if self._was_acknowledged or trio.current_time() - started > STABLE_AFTER_S:
                pause_s = FIRST_RETRY_S
            log.warning("%s; trying again in %.2g s", _describe(trouble), pause_s)
            await trio.sleep(pause_s * random.uniform(0.75, 1.25))
            pause_s = min(pause_s * 2, SLOWEST_RETRY_S)

    async def _connect(self, worker: Worker) -> BaseException:
        """Runs one connection, and returns what ended it."""
        url, secure = self._server, self._server.scheme == "https"
        hello = await worker.hello()
        hello.expose = self._exposure is not None
        try:
            async with trio.open_nursery() as nursery:
                watch = _HandshakeWatch(nursery)
                with trio.fail_after(CONNECT_TIMEOUT_S):
                    socket = await trio_websocket.connect_websocket(
                        watch,  # type: ignore[arg-type]
                        url.host,
                        url.port or (443 if secure else 80),
                        f"{url.path.rstrip('/')}/tunnel?protocol={tunnel.PROTOCOL_VERSION}",
                        use_ssl=ssl.create_default_context() if secure else False,
                        extra_headers=[(b"Authorization", f"Bearer {self._token}".encode())],
                        max_message_size=2 * tunnel.PIECE_BYTES,
                        receive_buffer_size=tunnel.PIECE_BYTES,
                    )
                watch.handshake_done = True
                try:
                    await self._send(socket, [hello])
                    self._socket = socket
                    nursery.start_soon(self._keep_sending, socket, worker)
                    await self._keep_receiving(socket, worker, self._take_visits(socket, nursery))
                finally:
                    self._socket = None
                    await trio.aclose_forcefully(socket)
        except* _CONNECTION_TROUBLES as troubles:
            trouble: BaseException = troubles
            while isinstance(trouble, BaseExceptionGroup):
                trouble = trouble.exceptions[0]
        return trouble

    def _take_visits(self, socket: WebSocketConnection, nursery: trio.Nursery) -> Visits | None:
        if self._exposure is None:
            return None
        outbox = Subscription[Frame](inf)  # Each exchange's window bounds it.

        async def keep_sending() -> None:
            while True:
                await self._send(socket, await outbox.take())

        nursery.start_soon(keep_sending)
        return Visits(self._exposure, outbox.push, nursery)

    async def _keep_receiving(self, socket: WebSocketConnection, worker: Worker, visits: Visits | None) -> None:
        unpacker = Unpacker(FromNode, inf)
        while True:
            with trio.fail_after(tunnel.DEAD_AFTER_S):
                message = await socket.get_message()
            for frame in unpacker.feed(message):
                if not isinstance(frame, ExchangeFrame):
                    worker.receive(frame)
                elif visits is not None:
                    visits.receive(frame)
                if isinstance(frame, Welcome):
                    self._on_welcome(frame)
                self._was_acknowledged |= isinstance(frame, Ack)

    async def _keep_sending(self, socket: WebSocketConnection, worker: Worker) -> None:
        while True:
            frames: list[Frame] = []
            with trio.move_on_after(tunnel.HEARTBEAT_S):
                frames.append(await worker.next_frame())
            await self._send(socket, frames)

    async def _send(self, socket: WebSocketConnection, frames: list[Frame]) -> None:
        async with self._sending:
            for message in pack(frames):
                await socket.send_message(message)


class _HandshakeWatch:
    """Stands in for a nursery. trio-websocket would wait on for a handshake whose connection its reader has lost."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.handshake_done = False

    def start_soon(self, read: Callable[[], Awaitable[None]]) -> None:
        self._nursery.start_soon(self._read, read)

    async def _read(self, read: Callable[[], Awaitable[None]]) -> None:
        await read()
        if not self.handshake_done:
            raise trio.BrokenResourceError


_CONNECTION_TROUBLES = (
    OSError,
    Refusal,
    trio.TooSlowError,
    trio.BrokenResourceError,
    trio_websocket.HandshakeError,
    trio_websocket.ConnectionClosed,
)


def _is_final(trouble: BaseException) -> bool:
    if isinstance(trouble, trio_websocket.ConnectionRejected):
        return trouble.status_code in (400, 401, 403)
    if isinstance(trouble, trio_websocket.ConnectionClosed) and trouble.reason is not None:
        return trouble.reason.code in (tunnel.CLOSE_BAD_PROTOCOL, tunnel.CLOSE_REVOKED)
    return False


def _describe(trouble: BaseException) -> str:
    match trouble:
        case trio_websocket.ConnectionRejected():
            detail = (trouble.body or b"")[:200].decode(errors="replace")
            return f"the node answered HTTP {trouble.status_code} {detail!r}"
        case trio_websocket.ConnectionClosed(reason=reason) if reason is not None and reason.reason:
            return f"the node closed the tunnel: {reason.reason}"
        case trio_websocket.ConnectionClosed() | trio.BrokenResourceError():
            return "the connection to the node was lost"
        case trio.TooSlowError():
            return "the node does not answer"
    return f"cannot reach the node: {trouble}"
