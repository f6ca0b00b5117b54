"""Units of A2A work. Each checks its reply."""

import re
import secrets
import time
from typing import Any

import msgspec

from bench.load import Client, Work, WrongReply

PACE_S = 1 / 25
_DUE = re.compile(rb"due ([0-9.]+) ")


def call(method: str, text: str, **message_fields: Any) -> dict[str, Any]:
    message = {"messageId": secrets.token_hex(16), "role": "ROLE_USER", "parts": [{"text": text}], **message_fields}
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}


def text_in(artifact: dict[str, Any]) -> str:
    return "".join(part["text"] for part in artifact["parts"])


def check_task(task: dict[str, Any], text: str, completed: str = "TASK_STATE_COMPLETED") -> None:
    if task["status"]["state"] != completed or text_in(task["artifacts"][0]) != text:
        raise WrongReply(str(task)[:500])


def check_echo(reply: dict[str, Any], text: str) -> None:
    if "result" not in reply:
        raise WrongReply(reply)
    check_task(reply["result"]["task"], text)


def blocking_task(text_bytes: int = 32) -> Work:
    async def work(client: Client) -> int:
        text = secrets.token_hex(text_bytes // 2)
        check_echo(msgspec.json.decode(await client.request(msgspec.json.encode(call("SendMessage", text)))), text)
        return 1

    return work


def batch_of(size: int) -> Work:
    async def work(client: Client) -> int:
        texts = [secrets.token_hex(16) for _ in range(size)]
        calls = [call("SendMessage", text) | {"id": number} for number, text in enumerate(texts)]
        replies = msgspec.json.decode(await client.request(msgspec.json.encode(calls)))
        for reply, text in zip(sorted(replies, key=lambda reply: reply["id"]), texts, strict=True):
            check_echo(reply, text)
        return size

    return work


async def paced_stream(client: Client, chunks: int, delays_s: list[float]) -> None:
    """Notes how long after it was due each chunk arrived."""
    received = 0
    async for piece in client.stream(msgspec.json.encode(call("SendStreamingMessage", f"paced {chunks}"))):
        now = time.time()
        for due in _DUE.findall(piece):
            delays_s.append(now - float(due))
            received += 1
    if received != chunks:
        raise WrongReply(f"{received} of {chunks} chunks")


async def bare_echo(client: Client) -> int:
    body = msgspec.json.encode(call("SendMessage", secrets.token_hex(16)))
    if await client.request(body) != body:
        raise WrongReply("not an echo")
    return 1


def stream_of(chunks: int) -> Work:
    async def work(client: Client) -> int:
        body = await client.request(msgspec.json.encode(call("SendStreamingMessage", f"chunks {chunks}")))
        events = [msgspec.json.decode(line[5:])["result"] for line in body.splitlines() if line.startswith(b"data:")]
        texts = [
            event["artifactUpdate"]["artifact"]["parts"][0]["text"] for event in events if "artifactUpdate" in event
        ]
        if texts != [f"chunk {number} " for number in range(chunks)] or "COMPLETED" not in str(events[-1]):
            raise WrongReply(body[-500:])
        return 1

    return work
