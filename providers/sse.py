"""Reads server-sent events."""

from collections.abc import AsyncGenerator, AsyncIterable

from posthouse.wire.errors import TooLarge


async def read_events(chunks: AsyncIterable[bytes], max_event_bytes: int) -> AsyncGenerator[bytes, None]:
    """Yields each event's data. Works on bytes, because splitting text into lines also splits at U+2028."""
    unfinished = bytearray()
    data: list[bytes] = []
    size, after_cr = 0, False
    async for chunk in chunks:
        lines = (chunk.removeprefix(b"\n") if after_cr else chunk).splitlines(keepends=True)
        after_cr = chunk.endswith(b"\r")
        for piece in lines:
            unfinished += piece
            if size + len(unfinished) > max_event_bytes:
                raise TooLarge(f"an event is larger than {max_event_bytes} bytes")
            if not piece.endswith((b"\n", b"\r")):
                continue
            line = bytes(unfinished).rstrip(b"\r\n")
            unfinished.clear()
            if line.startswith(b"data:"):
                data.append(line[5:].removeprefix(b" "))
                size += len(line)
            elif not line and data:
                yield b"\n".join(data)
                data, size = [], 0
