"""Units of A2A work. Each checks its reply."""

import secrets
from typing import Any

import msgspec

from bench.load import Client, Work, WrongReply


def call(method: str, text: str, **message_fields: Any) -> dict[str, Any]:
    message = {"messageId": secrets.token_hex(16), "role": "ROLE_USER", "parts": [{"text": text}], **message_fields}
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"message": message}}


def check_echo(reply: dict[str, Any], text: str) -> None:
    task = reply.get("result", {}).get("task", {})
    if (
        task.get("status", {}).get("state") != "TASK_STATE_COMPLETED"
        or task["artifacts"][0]["parts"][0]["text"] != text
    ):
        raise WrongReply(reply)


def blocking_task(text_bytes: int = 32) -> Work:
    async def work(client: Client) -> int:
        text = secrets.token_hex(text_bytes // 2)
        check_echo(msgspec.json.decode(await client.request(msgspec.json.encode(call("SendMessage", text)))), text)
        return 1

    return work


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
