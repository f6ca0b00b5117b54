"""Plain HTTP requests that share a tunnel's connection. Both ends run this.

Each direction of each exchange has a window of its own, so a slow reader holds up neither tasks nor other exchanges.
"""

import itertools
from collections.abc import AsyncGenerator, Callable
from typing import Any, Self

import trio

from posthouse.runtime.subscriptions import Signal
from posthouse.wire.dispatch.tunnel import CHUNK_BYTES, Abort, Chunk, Credit, ExchangeFrame, Fetch, Head
from posthouse.wire.errors import Invalid

MAX_EXCHANGES = 128
WINDOW_BYTES = 256 * 1024
# So that the window bounds the number of frames too.
LEAST_CHUNK_COST = 2048

# The node's link takes only frames from a node, and a tunnel's only those from a worker.
Send = Callable[[Any], None]


def _cost(data: bytes) -> int:
    return max(len(data), LEAST_CHUNK_COST)


class Exchange:
    """Use it in a `with` block, which is cancelled if the other end gives up. `aborted` then says why."""

    def __init__(self, number: int, send: Send, forget: Callable[[int], object]) -> None:
        self.number, self._send, self._forget = number, send, forget
        self._scope = trio.CancelScope()
        self._changed = Signal()
        self._head: Head | None = None
        self._unread: list[bytes] = []
        self._write_window = self._read_window = WINDOW_BYTES
        self._wrote_end = self.is_read_whole = False
        self.aborted: str | None = None

    def __enter__(self) -> Self:
        self._scope.__enter__()
        return self

    def __exit__(self, *exc_info: Any) -> bool:
        self._forget(self.number)
        if not (self._wrote_end and self.is_read_whole):
            self.abort("")
        return self._scope.__exit__(*exc_info)

    def abort(self, reason: str) -> None:
        """Tells the other end to stop."""
        if self.aborted is None:
            self.aborted = reason
            self._send(Abort(self.number, reason))

    async def write(self, data: bytes) -> None:
        """Waits while the reader is a window behind."""
        for start in range(0, len(data), CHUNK_BYTES):
            piece = data[start : start + CHUNK_BYTES]
            while self._write_window < _cost(piece):
                await self._next_change()
            self._write_window -= _cost(piece)
            self._send(Chunk(self.number, piece))

    def send_head(self, head: Fetch | Head) -> None:
        self._send(head)

    def end(self) -> None:
        self._wrote_end = True
        self._send(Chunk(self.number))

    async def head(self) -> Head:
        while self._head is None:
            await self._next_change()
        return self._head

    async def read(self) -> AsyncGenerator[bytes, None]:
        """Ends early if the exchange is aborted, which `is_read_whole` then shows."""
        while self._unread or not (self.is_read_whole or self.aborted is not None):
            if not self._unread:
                await self._next_change()
                continue
            pieces, self._unread = self._unread, []
            yield b"".join(pieces)
            cost = sum(map(_cost, pieces))
            self._read_window += cost
            if not self.is_read_whole:
                self._send(Credit(self.number, cost))

    def receive(self, frame: ExchangeFrame) -> None:
        match frame:
            case Head():
                self._head = frame
            case Chunk(data=b""):
                self.is_read_whole = True
            case Chunk():
                self._read_window -= _cost(frame.data)
                if self._read_window < 0:
                    raise Invalid("a body ran past its window")
                self._unread.append(frame.data)
            case Credit():
                self._write_window = min(self._write_window + frame.cost, WINDOW_BYTES)
            case Abort():
                self.aborted = frame.reason
                # A response that has fully arrived is still worth reading.
                if not (self._head and self.is_read_whole):
                    self._scope.cancel()
        self._changed.set()

    async def _next_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()


class Exchanges:
    """The open exchanges of one connection."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._open: dict[int, Exchange] = {}
        self._numbers = itertools.count(1)

    def __len__(self) -> int:
        return len(self._open)

    def open(self, number: int = 0) -> Exchange:
        number = number or next(self._numbers)
        exchange = self._open[number] = Exchange(number, self._send, self._open.pop)
        return exchange

    def receive(self, frame: ExchangeFrame) -> None:
        """Frames can cross with the end of their exchange."""
        if exchange := self._open.get(frame.exchange):
            exchange.receive(frame)

    def close(self) -> None:
        for number, exchange in self._open.items():
            exchange.receive(Abort(number, "The tunnel was lost."))
