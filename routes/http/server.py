"""Hypercorn, one supervised connection at a time.

Hypercorn's own `serve()` lets one connection's protocol error end the whole server, and lets a client that has stopped
reading hold a connection, and the shutdown, for good. So the node accepts connections and hands each to Hypercorn.
"""

import logging
import socket
import ssl
from contextlib import ExitStack, suppress
from http import HTTPStatus
from typing import Any

import trio
from hypercorn.config import Config
from quart import Quart

from posthouse.routes.http.client_socket import ClientSocket
from posthouse.routes.http.connections import ConnectionLimits
from posthouse.routes.http.envelopes import API, OUT_OF_FILES, is_out_of_files
from posthouse.routes.http.hypercorn_internals import ConnectionHandler
from posthouse.wire.dispatch.tunnel import PIECE_BYTES
from posthouse.wire.errors import Invalid, Refusal, Unavailable

log = logging.getLogger(__name__)

BACKLOG = 4096
ACCEPT_RETRY_S = 0.1
LINGERING_REFUSALS = 64
# Each accepted connection holds a file until its task has run, even one that is then refused.
ACCEPTS_AT_ONCE = 64


def tls_context(cert_file: str, key_file: str) -> ssl.SSLContext:
    try:
        context = Config.from_mapping(certfile=cert_file, keyfile=key_file or cert_file).create_ssl_context()
    except OSError as error:
        raise Invalid(f"--tls-cert and --tls-key must name a PEM certificate and its key: {error}") from None
    assert context is not None
    return context


class HttpServer:
    def __init__(
        self,
        app: Quart,
        listener: socket.socket,
        stall_s: float,
        tls: ssl.SSLContext | None = None,
        limits: ConnectionLimits | None = None,
    ) -> None:
        self._tls, self._limits = tls, limits
        # Given up when the process runs out of files, so that a caller can still be accepted and told so.
        self._spare_file: socket.socket | None = None
        self._refusing = 0
        self._listener, self._stall_s = listener, stall_s
        self._accepting = trio.CancelScope()
        self._connections: set[ClientSocket] = set()
        config = Config()
        config.errorlog = log
        config.include_server_header = False
        config.keep_alive_max_requests = 2**31
        config.websocket_max_message_size = 4 * PIECE_BYTES
        self._handler = ConnectionHandler(app, config)
        listener.setblocking(False)
        listener.listen(BACKLOG)

    async def run(self) -> None:
        """Returns after `stop`, when the last connection has ended."""
        async with trio.open_nursery() as nursery:
            with self._accepting, ExitStack() as stack:
                stack.callback(self._close_spare_file)
                self._has_spare_file()
                while True:
                    await trio.lowlevel.wait_readable(self._listener)
                    try:
                        for _ in range(ACCEPTS_AT_ONCE):
                            accepted, peer = self._listener.accept()
                            nursery.start_soon(self._admit, accepted, peer, self._has_spare_file())
                    except (BlockingIOError, ConnectionError):
                        pass
                    except OSError as error:
                        if is_out_of_files(error) and self._spare_file is not None:
                            log.warning("no file descriptors are left; raise `ulimit -n`")
                            self._close_spare_file()
                            continue
                        if not is_out_of_files(error):
                            log.error("cannot accept a connection: %s", error)
                        await trio.sleep(ACCEPT_RETRY_S)
            self._listener.close()

    async def stop(self, grace_s: float) -> None:
        """Stops accepting, lets requests under way finish for `grace_s`, then cuts what is left."""
        self._accepting.cancel()
        await self._handler.stop()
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

    def _has_spare_file(self) -> bool:
        with suppress(OSError):
            self._spare_file = self._spare_file or socket.socket()
        return self._spare_file is not None

    def _close_spare_file(self) -> None:
        if self._spare_file is not None:
            self._spare_file.close()
            self._spare_file = None

    async def _admit(self, accepted: socket.socket, peer: Any, has_files_left: bool) -> None:
        with ExitStack() as stack:
            try:
                if not has_files_left:
                    raise Unavailable(OUT_OF_FILES)
                if self._limits is not None:
                    stack.enter_context(self._limits.connection(peer[0]))
            except Refusal as refusal:
                await self._refuse(accepted, refusal)
            else:
                await self._serve(accepted)

    async def _refuse(self, accepted: socket.socket, refusal: Refusal) -> None:
        """Answers without reading the request. A TLS client is only hung up on, since a handshake is costly."""
        with accepted:
            if self._tls is not None:
                return
            accepted.setblocking(False)
            connection, body = ClientSocket(accepted, self._stall_s, trio.CancelScope()), API.spell(refusal)
            head = (
                f"HTTP/1.1 {refusal.status} {HTTPStatus(refusal.status).phrase}\r\nContent-Type: application/json\r\n"
                f"Content-Length: {len(body)}\r\nRetry-After: {refusal.retry_after_s}\r\nConnection: close\r\n\r\n"
            )
            connection.send_at_once(head.encode() + body)
            connection.close()
            if self._refusing < LINGERING_REFUSALS:
                self._refusing += 1
                try:
                    await connection.linger()
                finally:
                    self._refusing -= 1

    async def _serve(self, accepted: socket.socket) -> None:
        scope = trio.CancelScope()
        connection = ClientSocket(accepted, self._stall_s, scope)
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
                    await self._handler.serve(connection, stream)
            except* (AttributeError, TypeError, NameError):
                log.exception("a connection crashed")  # No client can cause these: the code does not fit Hypercorn.
            except* Exception:
                log.debug("a connection broke", exc_info=True)
            finally:
                self._connections.discard(connection)
                connection.close()
            if not self._handler.is_stopping:
                await connection.linger()
