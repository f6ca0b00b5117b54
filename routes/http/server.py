"""Hypercorn, one supervised connection at a time.

Hypercorn's own `serve()` lets one connection's protocol error end the whole server, and lets a client that has stopped
reading hold a connection, and the shutdown, for good. So the node accepts connections and hands each to Hypercorn.
"""

import logging
import socket
import ssl
from typing import Any

import trio
from hypercorn.config import Config
from quart import Quart

from posthouse.routes.http.client_socket import ClientSocket
from posthouse.routes.http.hypercorn_internals import ConnectionHandler
from posthouse.wire.dispatch.tunnel import PIECE_BYTES
from posthouse.wire.errors import Invalid

log = logging.getLogger(__name__)

BACKLOG = 4096
ACCEPT_RETRY_S = 0.1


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
