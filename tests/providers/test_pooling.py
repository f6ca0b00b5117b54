import ssl
from functools import partial

import httpx
import pytest
import trio

from posthouse.providers import pooling
from posthouse.providers.httpx_internals import PooledTransport
from tests.support.node import eventually


class Server:
    """Answers each request with the number of its connection. `/bye` hangs up afterwards, and `/slow` never ends."""

    def __init__(self):
        self.accepted, self.open = 0, 0

    async def serve(self, stream):
        self.accepted, self.open = self.accepted + 1, self.open + 1
        number = self.accepted
        async for request in stream:
            length = 9 if b"/slow" in request else 3
            await stream.send_all(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%3d" % (length, number))
            if b"/bye" in request:
                break
        await stream.aclose()
        self.open -= 1


@pytest.fixture
async def server(nursery):
    server = Server()
    (listener,) = await nursery.start(partial(trio.serve_tcp, server.serve, 0, host="127.0.0.1"))
    url = f"http://127.0.0.1:{listener.socket.getsockname()[1]}"
    server.client = httpx.AsyncClient(base_url=url, transport=PooledTransport(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)))
    return server


async def test_a_connection_is_reused_until_it_is_closed_or_its_reply_is_abandoned(server):
    async with server.client as client:
        assert [int((await client.get(path)).text) for path in ("/", "/", "/bye")] == [1, 1, 1]
        await eventually(lambda: server.open == 0)
        assert int((await client.get("/")).text) == 2
        with trio.move_on_after(0.1):
            await client.get("/slow")
        assert int((await client.get("/")).text) == 3
    await eventually(lambda: server.open == 0)


async def test_only_so_many_connections_stay_open(server, monkeypatch):
    monkeypatch.setattr(pooling, "MAX_IDLE", 3)
    async with server.client as client:
        async with trio.open_nursery() as nursery:
            for _ in range(20):
                nursery.start_soon(client.get, "/")
        await eventually(lambda: (server.accepted, server.open) == (20, 3))
