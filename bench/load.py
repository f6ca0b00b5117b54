"""A load driver that costs a fraction of what a general HTTP client does, so that it is not what is measured."""

import re
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import NamedTuple

import trio

REPLY_TIMEOUT_S = 90
_CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


class Target(NamedTuple):
    port: int
    path: str
    token: str = "none"
    version: str = "1.0"


class WrongReply(Exception):
    pass


class Client:
    """One keep-alive connection."""

    def __init__(self, stream: trio.SocketStream, target: Target) -> None:
        self._stream, self.target = stream, target
        self._buffer = bytearray()

    async def request(
        self, body: bytes, path: str = "", method: str = "POST", headers: str = "", token: str = ""
    ) -> bytes:
        """Returns the body of a successful reply. Each of `headers` ends with CRLF."""
        return b"".join([chunk async for chunk in self.stream(body, path, method, headers, token)])

    async def stream(
        self, body: bytes, path: str = "", method: str = "POST", headers: str = "", token: str = ""
    ) -> AsyncIterator[bytes]:
        request = (
            f"{method} {path or self.target.path} HTTP/1.1\r\nHost: 127.0.0.1:{self.target.port}\r\n"
            f"Authorization: Bearer {token or self.target.token}\r\nContent-Type: application/json\r\n"
            f"A2A-Version: {self.target.version}\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
        )
        await self._stream.send_all(request.encode() + body)
        head = await self._through(b"\r\n\r\n")
        if head[9:10] != b"2":
            raise WrongReply(head + self._buffer)
        if length := _CONTENT_LENGTH.search(head):
            yield await self._exactly(int(length[1]))
            return
        while size := int(await self._through(b"\r\n"), 16):
            yield (await self._exactly(size + 2))[:-2]
        await self._exactly(2)

    async def _through(self, end: bytes) -> bytes:
        while (position := self._buffer.find(end)) < 0:
            await self._fill()
        return await self._exactly(position + len(end))

    async def _exactly(self, size: int) -> bytes:
        while len(self._buffer) < size:
            await self._fill()
        taken = bytes(self._buffer[:size])
        del self._buffer[:size]
        return taken

    async def _fill(self) -> None:
        if not (data := await self._stream.receive_some(1 << 18)):
            raise WrongReply("the server closed the connection")
        self._buffer += data


@asynccontextmanager
async def connect(target: Target) -> AsyncIterator[Client]:
    async with await trio.open_tcp_stream("127.0.0.1", target.port) as stream:
        yield Client(stream, target)


# Does one checked unit of work, and returns how many operations that was.
Work = Callable[[Client], Awaitable[int]]


async def rate(target: Target, work: Work, connections: int, seconds: float) -> float:
    """Operations a second, with each connection starting its next as soon as the last is answered."""
    done = 0

    async def keep_working() -> None:
        nonlocal done
        async with connect(target) as client:
            while time.perf_counter() < started + seconds:
                operations = await work(client)
                done += operations

    started = time.perf_counter()
    with trio.fail_after(seconds + REPLY_TIMEOUT_S):
        async with trio.open_nursery() as nursery:
            for _ in range(connections):
                nursery.start_soon(keep_working)
    return done / (time.perf_counter() - started)


async def median_ms(target: Target, work: Work, seconds: float) -> float:
    """One caller doing one thing at a time, at least once."""
    durations: list[float] = []
    with trio.fail_after(seconds + REPLY_TIMEOUT_S):
        async with connect(target) as client:
            until = time.perf_counter() + seconds
            while (started := time.perf_counter()) < until or not durations:
                await work(client)
                durations.append(time.perf_counter() - started)
    return statistics.median(durations) * 1000
