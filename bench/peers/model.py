"""A model server that costs next to nothing, in OpenAI's chat format: python -m bench.peers.model PORT

It answers with `max_tokens` tokens. The model `paced` streams 50 a second, each holding the time at which it was sent.
"""

import re
import sys
import time
from contextlib import suppress

import msgspec
import trio

PACE_S, INPUT_TOKENS = 0.02, 10
_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def _document(kind: str, model: str, choices: list[object], **more: object) -> bytes:
    return msgspec.json.encode({"id": "c", "object": kind, "created": 1, "model": model, "choices": choices, **more})


def _chunk(data: bytes) -> bytes:
    return b"%x\r\ndata: %s\n\n\r\n" % (len(data) + 8, data)


async def _answer(stream: trio.SocketStream, model: str, tokens: int, streams: bool) -> None:
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": tokens, "total_tokens": INPUT_TOKENS + tokens}
    if not streams:
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "word " * tokens}}
        body = _document("chat.completion", model, [choice], usage=usage)
        head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body)
        await stream.send_all(head + body)
        return

    def delta(fields: dict[str, str], reason: str | None = None) -> bytes:
        return _chunk(
            _document("chat.completion.chunk", model, [{"index": 0, "delta": fields, "finish_reason": reason}])
        )

    unsent = [b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"]
    started = trio.current_time()
    for number in range(tokens):
        if model == "paced":
            await trio.sleep_until(started + number * PACE_S)
            await stream.send_all(b"".join(unsent) + delta({"content": f"<{time.monotonic():.4f}>"}))
            unsent.clear()
        else:
            unsent.append(delta({"content": f"<{number}>"}))  # LiteLLM cuts a stream whose chunks repeat.
    unsent += [delta({}, "stop"), _chunk(_document("chat.completion.chunk", model, [], usage=usage)), _chunk(b"[DONE]")]
    await stream.send_all(b"".join(unsent) + b"0\r\n\r\n")


async def _serve(stream: trio.SocketStream) -> None:
    received = b""
    with suppress(trio.BrokenResourceError):
        async for data in stream:
            received += data
            head, _, body = received.partition(b"\r\n\r\n")
            if body and (length := _LENGTH.search(head)) and len(body) >= int(length[1]):
                asked, received = msgspec.json.decode(body), b""
                tokens = asked.get("max_tokens") or asked["max_completion_tokens"]
                await _answer(stream, asked["model"], tokens, bool(asked.get("stream")))


if __name__ == "__main__":
    trio.run(lambda: trio.serve_tcp(_serve, int(sys.argv[1]), host="127.0.0.1"))
