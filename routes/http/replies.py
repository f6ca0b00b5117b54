"""JSON replies that may be too large to build in memory."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from quart import Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.tasks import PAGE_BYTES, LargeReplies, Spelling, StoredReply
from posthouse.routes.http.envelopes import EXPECTED, ReplyBroken, json_response

# Some JSON: bytes that are ready, or what is still in a task's log and how to spell it.
Piece = bytes | tuple[StoredReply, Spelling]

_AS_STORED = Spelling()
# Never part of JSON.
_GAP = b"\0"


def pieces_of(result: object) -> list[Piece]:
    """Encodes a result that may have `StoredReply`s anywhere in it."""
    stored: list[StoredReply] = []

    def leave_gap(value: object) -> msgspec.Raw:
        if not isinstance(value, StoredReply):
            raise TypeError(f"cannot encode {type(value).__name__}")
        stored.append(value)
        return msgspec.Raw(_GAP)

    encoded = msgspec.json.encode(result, enc_hook=leave_gap)
    if not stored:
        return [encoded]
    first, *rest = encoded.split(_GAP)
    pieces: list[Piece] = [first]
    for reply, after in zip(stored, rest, strict=True):
        pieces += (reply, _AS_STORED), after
    return pieces


def size_of(pieces: list[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece[0].size_bytes for piece in pieces)


class JsonReplies:
    def __init__(self, large: LargeReplies) -> None:
        self._large = large

    async def response(self, pieces: list[Piece], status: int = 200) -> Response:
        """Reads the first page now, so that most failures still get a status of their own."""
        if len(ready := [piece for piece in pieces if isinstance(piece, bytes)]) == len(pieces):
            return json_response(b"".join(ready), status)
        pages, first = self._pages(pieces), bytearray()
        async for page in pages:
            first += page
            if len(first) >= PAGE_BYTES:
                return TrioResponse(_resumed(first, pages), status, content_type="application/json")
        return json_response(bytes(first), status)

    async def _pages(self, pieces: list[Piece]) -> AsyncGenerator[bytes, None]:
        for piece in pieces:
            if isinstance(piece, bytes):
                yield piece
                continue
            async with aclosing(self._large.pages(*piece)) as pages:
                async for page in pages:
                    yield page


async def _resumed(first: bytearray, rest: AsyncGenerator[bytes, None]) -> AsyncGenerator[bytes, None]:
    try:
        async with aclosing(rest):
            page = bytes(first)
            first.clear()
            yield page
            async for page in rest:
                yield page
    except EXPECTED as error:
        raise ReplyBroken from error
