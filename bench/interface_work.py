"""One echoed task through each of the node's other doors. Each checks its reply."""

import os
import secrets
from typing import Any

import msgspec
import trio

from bench.a2a_work import call, check_task
from bench.load import Client, Work, WrongReply
from bench.processes import POSTHOUSE
from bench.servers import Node
from posthouse.routes.mcp.tools.tasks import MAX_OUTPUT_CHARACTERS

_MCP_HEADERS = "MCP-Protocol-Version: 2025-11-25\r\nAccept: application/json, text/event-stream\r\n"


async def post(client: Client, body: object, path: str = "", headers: str = "") -> Any:
    return msgspec.json.decode(await client.request(msgspec.json.encode(body), path, headers=headers))


def rest_task(handle: str, text_bytes: int) -> Work:
    async def work(client: Client) -> int:
        text = secrets.token_hex(text_bytes // 2)
        check_task((await post(client, call("SendMessage", text)["params"], f"/a/{handle}/message:send"))["task"], text)
        return 1

    return work


def v03_task(text_bytes: int) -> Work:
    async def work(client: Client) -> int:
        text = secrets.token_hex(text_bytes // 2)
        body = call("message/send", text, kind="message", role="user", parts=[{"kind": "text", "text": text}])
        check_task((await post(client, body))["result"], text, completed="completed")
        return 1

    return work


def mcp_task(handle: str, text_bytes: int) -> Work:
    async def work(client: Client) -> int:
        text = secrets.token_hex(text_bytes // 2)
        arguments = {"to": handle, "text": text, "idempotencyKey": secrets.token_hex(16)}
        params = {"name": "send_task", "arguments": arguments}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        result = (await post(client, body, "/mcp", _MCP_HEADERS))["result"]
        report = result["structuredContent"].get("untrusted", {})
        if (report.get("state"), report.get("output")) != ("TASK_STATE_COMPLETED", text[:MAX_OUTPUT_CHARACTERS]):
            raise WrongReply(str(result)[:500])
        return 1

    return work


def page(path: str, holding: str) -> Work:
    async def work(client: Client) -> int:
        document = await client.request(b"", path, "GET", "Accept: text/html\r\n")
        if b"<html" not in document or holding.encode() not in document:
            raise WrongReply(document[:500])
        return 1

    return work


def command(node: Node, *arguments: str, printing: str, stdin: str = "") -> Work:
    """A whole process, from its start to its exit."""
    environment = os.environ | {"POSTHOUSE_SERVER": node.url, "POSTHOUSE_TOKEN": node.key}

    async def work(client: Client) -> int:
        ended = await trio.run_process(
            [*POSTHOUSE, *arguments],
            stdin=stdin.encode(),
            env=environment,
            capture_stdout=True,
            capture_stderr=True,
            check=False,
        )
        if ended.returncode or printing.encode() not in ended.stdout:
            raise WrongReply(ended.stdout[:500] + ended.stderr[-500:])
        return 1

    return work
