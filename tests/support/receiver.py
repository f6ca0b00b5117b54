"""An HTTP server on loopback that records what it is sent, and answers as the test says."""

import json
import ssl
from collections import deque
from dataclasses import dataclass, field
from functools import partial
from ipaddress import ip_network

import h11
import httpx
import trio
import trustme

from posthouse.providers.outbound import OutboundSettings
from tests.support.node import eventually

LOOPBACK = OutboundSettings(allow_private=(ip_network("127.0.0.1/32"),))


@dataclass
class Request:
    method: str
    path: str
    headers: httpx.Headers
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: bytes = b""


class Receiver:
    def __init__(self):
        self.requests, self.connections = [], 0
        self.default = Reply()
        self.settings = LOOPBACK  # What a node needs in order to reach this receiver.
        self._replies = deque()
        self._released = trio.Event()
        self._released.set()

    def answer(self, *replies):
        """Queues statuses or `Reply`s for the next requests."""
        self._replies += [Reply(reply) if isinstance(reply, int) else reply for reply in replies]

    def hold(self):
        """Requests are recorded, but get no answer until `release`."""
        self._released = trio.Event()

    def release(self):
        self._released.set()

    async def wait(self, count):
        await eventually(lambda: len(self.requests) >= count)
        return self.requests

    async def serve(self, tls, stream):
        self.connections += 1
        stream = trio.SSLStream(stream, tls, server_side=True, https_compatible=True) if tls else stream
        connection = h11.Connection(h11.SERVER)
        try:
            while request := await _read(connection, stream):
                self.requests.append(request)
                reply = self._replies.popleft() if self._replies else self.default
                await self._released.wait()
                headers = [*reply.headers.items(), ("Content-Length", str(len(reply.body)))]
                events = (
                    h11.Response(status_code=reply.status, headers=headers),
                    h11.Data(reply.body),
                    h11.EndOfMessage(),
                )
                await stream.send_all(b"".join(map(connection.send, events)))
                connection.start_next_cycle()
        except (trio.BrokenResourceError, h11.ProtocolError):
            pass


async def _read(connection, stream):
    head, body = None, b""
    while True:
        match connection.next_event():
            case h11.NEED_DATA:
                connection.receive_data(await stream.receive_some())
            case h11.Request() as head:
                pass
            case h11.Data(data=data):
                body += data
            case h11.EndOfMessage():
                return Request(head.method.decode(), head.target.decode(), httpx.Headers(list(head.headers)), body)
            case _:
                return None


async def start_receiver(nursery, tls_folder=None, host="localhost"):
    """With `tls_folder` it serves https for `host`, under an authority whose certificate is written there."""
    receiver, tls = Receiver(), None
    if tls_folder:
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(host).configure_cert(tls)
        authority.cert_pem.write_to_path(tls_folder / "receiver-ca.pem", append=True)
        receiver.settings = OutboundSettings(LOOPBACK.allow_private, str(tls_folder / "receiver-ca.pem"))
    (listener,) = await nursery.start(partial(trio.serve_tcp, partial(receiver.serve, tls), 0, host="127.0.0.1"))
    receiver.port = listener.socket.getsockname()[1]
    receiver.url = f"https://{host}:{receiver.port}" if tls else f"http://127.0.0.1:{receiver.port}"
    return receiver
