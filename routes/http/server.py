"""Hypercorn, one supervised connection at a time.

Hypercorn's own `serve()` lets one connection's protocol error end the whole server, and lets a client that has stopped
reading hold a connection, and the shutdown, for good. So the node accepts connections and hands each to Hypercorn.
"""

import logging
import socket
import ssl
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

import trio
from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.config import Config
from hypercorn.events import Event, RawData
from hypercorn.trio.tcp_server import TCPServer
from hypercorn.trio.worker_context import WorkerContext
from quart import Quart

from posthouse.routes.http.exchange import spawn_app
from posthouse.wire.errors import Invalid
from posthouse.wire.tunnel import PIECE_BYTES

log = logging.getLogger(__name__)

BACKLOG = 4096
KEEP_ALIVE_S = 75
LINGER_S = 2.0
ACCEPT_RETRY_S = 0.1


class Connection(trio.abc.Stream):
    """A socket whose writes give up on a peer that reads nothing for `stall_s`."""

    def __init__(self, accepted: socket.socket, stall_s: float, scope: trio.CancelScope) -> None:
        self.socket = accepted
        self._stall_s, self._scope = stall_s, scope
        self._closed = False
        self.is_idle = True

    def set_idle(self, is_idle: bool) -> None:
        self.is_idle = is_idle
        if not self._closed:
            self._scope.deadline = trio.current_time() + KEEP_ALIVE_S if is_idle else inf

    async def send_all(self, data: bytes | bytearray | memoryview) -> None:
        unsent = memoryview(data)
        while unsent:
            if self._closed:
                raise trio.ClosedResourceError
            try:
                unsent = unsent[self.socket.send(unsent) :]
            except BlockingIOError:
                await self.wait_send_all_might_not_block()
            except OSError as error:
                raise trio.BrokenResourceError from error

    def send_at_once(self, data: bytes) -> int:
        """Returns how much the socket took. `send_all` waits for room for the rest, or says why there will be none."""
        try:
            return self.socket.send(data)
        except OSError:
            return 0

    async def wait_send_all_might_not_block(self) -> None:
        with trio.move_on_after(self._stall_s):
            await trio.lowlevel.wait_writable(self.socket)
            return
        self.close()
        raise trio.BrokenResourceError("the peer has stopped reading")

    async def receive_some(self, max_bytes: int | None = None) -> bytes:
        while not self._closed:
            await trio.lowlevel.wait_readable(self.socket)
            try:
                return self.socket.recv(max_bytes or 65536)
            except BlockingIOError:
                continue
            except OSError as error:
                raise trio.BrokenResourceError from error
        raise trio.ClosedResourceError

    async def aclose(self) -> None:
        self.close()
        await trio.lowlevel.checkpoint()

    def close(self) -> None:
        """Ends the conversation. The socket itself stays open for `linger`."""
        if not self._closed:
            self._closed = True
            self._scope.deadline = trio.current_time() + LINGER_S
            trio.lowlevel.notify_closing(self.socket)
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)

    async def linger(self) -> None:
        """Closing with unread input resets the connection, and the peer would lose the reply that says why."""
        with trio.move_on_after(LINGER_S), suppress(OSError):
            while True:
                await trio.lowlevel.wait_readable(self.socket)
                if not self.socket.recv(1 << 20):
                    return


class _IdleTimer:
    """Replaces Hypercorn's, which starts a task for each request and is lost when Quart cancels its handler early."""

    def __init__(self, connection: Connection, context: WorkerContext) -> None:
        self._connection, self._context = connection, context

    async def restart(self, *_: object) -> None:
        self._connection.set_idle(True)
        if self._context.terminated.is_set():
            self._connection.close()

    async def stop(self) -> None:
        self._connection.set_idle(False)


class _Server(TCPServer):
    """Hypercorn's server of one connection, without the trio checkpoints that it spends on each request and write."""

    _held = b""

    async def protocol_send(self, event: Event) -> None:
        stream: Any = self.stream
        if not isinstance(event, RawData) or not isinstance(stream, Connection):
            await super().protocol_send(event)
            return
        data, self._held = self._held + event.data, b""
        if event.data.startswith(b"HTTP/1.1 2") and b"\r\ncontent-length: " in event.data[:1024]:
            self._held = data  # The body or the end follows, and they share a packet.
            return
        sent = stream.send_at_once(data) if data and not self.send_lock.locked() else 0
        if sent < len(data):
            with trio.CancelScope(shield=True):  # Half a frame would corrupt whatever is sent next.
                await super().protocol_send(RawData(data[sent:]))

    async def _read_data(self) -> None:
        self._task_group.spawn_app = partial(spawn_app, self._task_group)  # type: ignore[method-assign]
        await super()._read_data()


def tls_context(cert_file: str, key_file: str) -> ssl.SSLContext:
    try:
        context = Config.from_mapping(certfile=cert_file, keyfile=key_file or cert_file).create_ssl_context()
    except OSError as error:
        raise Invalid(f"--tls-cert and --tls-key must name a PEM certificate and its key: {error}") from None
    assert context is not None
    return context


class HttpServer:
    def __init__(self, app: Quart, listener: socket.socket, stall_s: float, tls: ssl.SSLContext | None = None) -> None:
        self._tls = tls
        self._app = ASGIWrapper(app)
        self._listener, self._stall_s = listener, stall_s
        self._context = WorkerContext(max_requests=None)
        self._accepting = trio.CancelScope()
        self._connections: set[Connection] = set()
        self._config = config = Config()
        config.errorlog = log
        config.include_server_header = False
        config.keep_alive_max_requests = 2**31
        config.websocket_max_message_size = 4 * PIECE_BYTES
        listener.setblocking(False)
        listener.listen(BACKLOG)

    async def run(self) -> None:
        """Returns after `stop`, when the last connection has ended."""
        async with trio.open_nursery() as nursery:
            with self._accepting:
                while True:
                    await trio.lowlevel.wait_readable(self._listener)
                    try:
                        while True:
                            nursery.start_soon(self._serve, self._listener.accept()[0])
                    except (BlockingIOError, ConnectionError):
                        pass
                    except OSError as error:
                        log.error("cannot accept a connection: %s", error)
                        await trio.sleep(ACCEPT_RETRY_S)
            self._listener.close()

    async def stop(self, grace_s: float) -> None:
        """Stops accepting, lets requests under way finish for `grace_s`, then cuts what is left."""
        self._accepting.cancel()
        await self._context.terminated.set()
        for connection in self._connections:
            if connection.is_idle:
                connection.close()
        with trio.move_on_after(grace_s):
            while self._connections:  # noqa: ASYNC110 - runs once, at shutdown
                await trio.sleep(0.02)
        self.cut()

    def cut(self) -> None:
        for connection in self._connections:
            connection.close()

    async def _serve(self, accepted: socket.socket) -> None:
        scope = trio.CancelScope()
        connection = Connection(accepted, self._stall_s, scope)
        stream: Any = connection
        if self._tls is not None:
            stream = trio.SSLStream(connection, self._tls, server_side=True, https_compatible=True)
        self._connections.add(connection)
        with accepted:
            try:
                with scope:
                    accepted.setblocking(False)
                    if accepted.family != socket.AF_UNIX:
                        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                    server: Any = _Server(self._app, self._config, self._context, {}, stream)
                    server.idle_task = _IdleTimer(connection, self._context)
                    await server.run()
            except Exception:
                log.debug("a connection broke", exc_info=True)
            finally:
                self._connections.discard(connection)
                connection.close()
            if not self._context.terminated.is_set():
                await connection.linger()
