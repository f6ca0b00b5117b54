"""Peers that are slow, silent or broken harm only their own connection."""

import json
import random
import struct
from contextlib import suppress

import pytest
import trio

from posthouse.providers.agents.echo import Echo
from posthouse.routes.http import client_socket
from posthouse.wire.settings import Site
from tests.support.a2a import message, output_of
from tests.support.node import eventually

TEXT, BINARY, CLOSE, PING = 0x81, 0x82, 0x88, 0x89
HELLO = b'{"type": "hello", "worker": "0123456789abcdef", "capacity": 1}\n'


@pytest.fixture
async def node(start_node):
    return await start_node(Site(stall_s=0.3))


@pytest.fixture
async def echo(node, owner):
    """An agent that must go on working, over one connection."""
    agent = await node.add_agent(owner, "echo")
    await node.connect(agent, Echo())
    return agent


async def assert_unharmed(node, owner, echo):
    assert output_of(await node.caller(owner, echo).send("still here")) == "still here"
    assert node.db.value("SELECT count(*) FROM activity WHERE kind = 'presence' AND recipient = 'echo'") == 1


async def exchange(node, *pieces, pause_s=0, hang_up=False):
    """What the node answers before it closes the connection."""

    async def send(stream):
        with suppress(trio.BrokenResourceError):
            for piece in pieces:
                await stream.send_all(piece)
                await trio.sleep(pause_s)
            if hang_up:
                await stream.send_eof()

    reply = b""
    with trio.fail_after(20), suppress(trio.BrokenResourceError):
        async with await trio.open_tcp_stream("127.0.0.1", node.port) as stream, trio.open_nursery() as nursery:
            nursery.start_soon(send, stream)
            with suppress(trio.BrokenResourceError):
                async for data in stream:
                    reply += data
            nursery.cancel_scope.cancel()
    return reply


def post(owner, framing):
    return (
        f"POST /a/echo/rpc HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {owner.token}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\n{framing}\r\n\r\n"
    ).encode()


def send_call(text="hello"):
    return json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message(text)}}
    ).encode()


async def test_a_sender_that_drips_is_cut_off_and_one_that_is_only_slow_is_served(node, owner, echo, monkeypatch):
    body = send_call("x" * 30_000)
    head = post(owner, f"Content-Length: {len(body)}")
    in_bytes = [body[place : place + 1] for place in range(len(body))]
    assert (await exchange(node, head, *in_bytes, pause_s=0.02)).startswith(b"HTTP/1.1 408")
    in_pieces = [body[place : place + 2000] for place in range(0, len(body), 2000)]
    assert b"TASK_STATE_COMPLETED" in await exchange(node, head, *in_pieces, pause_s=0.03)
    await assert_unharmed(node, owner, echo)

    monkeypatch.setattr(client_socket, "KEEP_ALIVE_S", 0.2)
    assert await exchange(node) == b""
    assert await exchange(node, b"GET /healthz HTTP/1.1\r\nHost: ", *[b"x"] * 10_000, pause_s=0.02) == b""


async def test_a_body_that_breaks_off_opens_no_task(node, owner, echo):
    body, chunked = send_call(), post(owner, "Transfer-Encoding: chunked")
    for broken in (
        post(owner, f"Content-Length: {len(body) + 1}") + body,
        post(owner, f"Content-Length: {len(body)}\r\nContent-Length: 1") + body,
        post(owner, "Content-Length: -1") + body,
        chunked + b"%x\r\n%b\r\n" % (len(body), body),
        chunked + b"%x\r\n%b\r\nzz\r\n" % (len(body), body),
        chunked + b"f" * 40 + b"\r\n" + body,
        post(owner, "X-Long: " + "x" * 200_000) + body,
    ):
        assert not (await exchange(node, broken, pause_s=0.02, hang_up=True)).startswith(b"HTTP/1.1 2"), broken[-80:]
    assert node.db.value("SELECT count(*) FROM tasks") == 0
    await assert_unharmed(node, owner, echo)


def frame(first_byte, payload, claimed_length=None):
    """With a mask of zeros, which leaves the payload as it is."""
    length = claimed_length or len(payload)
    size = bytes([0x80 | length]) if length < 126 else b"\xff" + struct.pack("!Q", length)
    return bytes([first_byte]) + size + bytes(4) + payload


def upgrade(agent):
    return (
        f"GET /tunnel?protocol=1 HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {agent.token}\r\nConnection: Upgrade\r\n"
        "Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    ).encode()


async def tunnel(node, agent):
    stream = await trio.open_tcp_stream("127.0.0.1", node.port)
    await stream.send_all(upgrade(agent))
    assert (await stream.receive_some()).startswith(b"HTTP/1.1 101")
    await stream.send_all(frame(BINARY, HELLO))
    assert b"welcome" in await stream.receive_some()
    return stream


async def is_offline(node, agent):
    return not (await node.presence(agent)).sessions


BROKEN_FRAMES = {
    "unmasked": b"\x82\x01x",
    "unknown opcode": frame(0x83, b"x"),
    "reserved bit": frame(0xA2, b"x"),
    "continuation of nothing": frame(0x80, b"x"),
    "long ping": frame(PING, bytes(200)),
    "text that is not UTF-8": frame(TEXT, b"\xff\n"),
    "bad close": frame(CLOSE, b"\x00"),
    "endless": frame(BINARY, bytes(2_000_000), claimed_length=2**62),
    "not JSON": frame(BINARY, b"{\n"),
    "not UTF-8": frame(BINARY, b'{"type": "abort", "exchange": 1, "reason": "\xff"}\n'),
    "unknown type": frame(BINARY, b'{"type": "nonsense"}\n'),
    "second hello": frame(BINARY, HELLO),
    "deep": frame(BINARY, b'{"type": "reports", "items": [[1, "t", 1, ' + b"[" * 100_000 + b"]]}\n"),
}


async def test_a_broken_frame_closes_its_tunnel_and_no_other(node, owner, echo):
    agent = await node.add_agent(owner, "broken")
    for name, broken in BROKEN_FRAMES.items():
        with trio.move_on_after(10) as waited:
            async with await tunnel(node, agent) as stream:
                with suppress(trio.BrokenResourceError):
                    await stream.send_all(broken)
                    assert (await stream.receive_some())[:1] in (b"", bytes([CLOSE])), name
                await eventually(lambda: is_offline(node, agent))  # Without waiting for the peer's own close.
        assert not waited.cancelled_caught, name
    await assert_unharmed(node, owner, echo)


async def test_mangled_requests_and_frames_never_crash_the_node(node, owner, echo):
    chance, agent, body = random.Random(10), await node.add_agent(owner, "broken"), send_call()
    report = b'{"type": "reports", "items": [[1, "task", 1, {"message": {}}]]}\n{"type": "chunk", "exchange": 1}\n'

    def mangled(whole):
        place = chance.randrange(len(whole))
        return whole[:place] + chance.randbytes(chance.randrange(3)) + whole[place + chance.randrange(3) :]

    for _ in range(60):
        for whole in (post(owner, f"Content-Length: {len(body)}") + body, upgrade(agent)):
            assert b"HTTP/1.1 500" not in await exchange(node, mangled(whole), pause_s=0.003, hang_up=True)
    for _ in range(25):
        async with await tunnel(node, agent) as stream:
            await stream.send_all(frame(BINARY, mangled(report)) + mangled(frame(BINARY, report)))
    await eventually(lambda: is_offline(node, agent))
    await assert_unharmed(node, owner, echo)
