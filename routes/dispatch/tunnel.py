"""The WebSocket that tunnels dial."""

import logging
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial

import trio
from quart import Websocket

from posthouse.actors.dispatch import WorkerSession, WorkerSessions
from posthouse.actors.identity import ADDRESS_TOKEN, AddressBook, Authenticator
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.http.streams import Streams
from posthouse.runtime.errors import NoAnswer
from posthouse.runtime.subscriptions import Dropped
from posthouse.wire.codec import Shape
from posthouse.wire.dispatch import tunnel
from posthouse.wire.dispatch.tunnel import FromNode, FromWorker, Hello, Unpacker, pack
from posthouse.wire.errors import Invalid, Refusal
from posthouse.wire.identity.principals import Principal
from posthouse.wire.settings import MIB, Limits

log = logging.getLogger(__name__)
routes = Routes(API, tag="tunnel")

_MAX_CLOSE_REASON_BYTES = 120


class Handshake(Shape):
    protocol: int


@routes.websocket("/tunnel", allow=ADDRESS_TOKEN)
async def open_tunnel(
    request: Websocket,
    query: Handshake,
    caller: Principal,
    book: AddressBook,
    sessions: WorkerSessions,
    streams: Streams,
    limits: Limits,
    authenticator: Authenticator,
) -> None:
    """Takes the tasks of the token's address, and reports their events."""
    if not tunnel.OLDEST_PROTOCOL_VERSION <= query.protocol <= tunnel.PROTOCOL_VERSION:
        raise Invalid(
            f"this node speaks tunnel protocol {tunnel.PROTOCOL_VERSION}, not {query.protocol}; upgrade the older"
        )
    assert caller.address_id is not None
    address = book.get(caller.address_id)
    await request.accept()
    code, reason = tunnel.CLOSE_GOING_AWAY, "the node is stopping"
    try:
        with streams.scope(caller) as scope:
            open_session = partial(sessions.open, address, is_revoked=lambda: not authenticator.is_current(caller))
            await _converse(request, open_session, Unpacker(FromWorker, limits.max_request_bytes + 2 * MIB))
            reason = "goodbye"
        if scope.cancelled_caught and not streams.closing:
            if authenticator.is_current(caller):  # A failed read ended it, and the next connection checks afresh.
                raise Dropped
            code, reason = tunnel.CLOSE_REVOKED, "the token expired or was revoked"
    except* Refusal as refusals:
        code, reason = tunnel.CLOSE_BAD_PROTOCOL, str(refusals.exceptions[0])
    except* (NoAnswer, Dropped, trio.TooSlowError):
        code, reason = tunnel.CLOSE_INTERNAL_ERROR, "the connection must start afresh"
    except* Exception:
        log.exception("the tunnel of @%s crashed", address.handle)
        code, reason = tunnel.CLOSE_INTERNAL_ERROR, "the node hit a fault of its own"
    await request.close(code, reason.encode()[:_MAX_CLOSE_REASON_BYTES].decode(errors="ignore"))


async def _converse(
    socket: Websocket, open_session: Callable[[Hello], AbstractAsyncContextManager[WorkerSession]], unpacker: Unpacker
) -> None:
    hello, *frames = await _receive(socket, unpacker)
    if not isinstance(hello, Hello):
        raise Invalid("the first frame must be a hello")
    async with open_session(hello) as session, trio.open_nursery() as nursery:
        nursery.start_soon(_keep_sending, socket, session)
        await session.receive(frames)
        while not session.said_goodbye:
            await session.receive(await _receive(socket, unpacker))
        nursery.cancel_scope.cancel()


async def _receive(socket: Websocket, unpacker: Unpacker) -> list[FromWorker]:
    while True:
        with trio.fail_after(tunnel.DEAD_AFTER_S):
            message = await socket.receive()
        if frames := unpacker.feed(message):
            return frames


async def _keep_sending(socket: Websocket, session: WorkerSession) -> None:
    while True:
        frames: list[FromNode] = []
        with trio.move_on_after(tunnel.HEARTBEAT_S):
            frames = await session.link.take()
        for message in pack(frames):
            await socket.send(message)
        session.note_sent(frames)
