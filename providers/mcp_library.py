"""The official `mcp` package, answering one request. It weighs 30 MB, so the first call of /mcp imports it."""

import logging
from collections.abc import Iterable, MutableMapping
from importlib.metadata import version
from typing import Any

import httpx
import mcp_types as types
import msgspec
import trio
from mcp import MCPError
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from posthouse.providers.outbound import Fetched
from posthouse.wire.codec import encode
from posthouse.wire.mcp import MCP_PATH, Tools

# At INFO it logs several lines a request.
logging.getLogger("mcp").setLevel(logging.WARNING)

VERSION = version("posthouse")


async def answer(tools: Tools, instructions: str, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> Fetched:
    """Nothing outlives the request: the server is made for it, and a caller who hangs up cancels it."""
    server = _server(tools, instructions)
    manager = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=len(body) + 1
    )
    exchange = _Exchange(body)
    scope = {"type": "http", "method": "POST", "path": MCP_PATH, "query_string": b"", "headers": list(headers)}
    async with manager.run():
        await manager.handle_request(scope, exchange.receive, exchange.send)
    return exchange.reply


def _server(tools: Tools, instructions: str) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        listings = msgspec.to_builtins(tools.listings())
        return types.ListToolsResult(tools=[types.Tool.model_validate(listing) for listing in listings])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        result = await tools.call(params.name, encode(params.arguments or {}))
        if result is None:
            raise MCPError(types.INVALID_PARAMS, f"no tool is named {params.name[:100]!r}")
        # Some clients show the model the text, and some the structure.
        text = types.TextContent(text=result.json.decode())
        if result.is_error:
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult(content=[text], structured_content=msgspec.json.decode(result.json))

    return Server(
        "posthouse",
        title="Posthouse",
        version=VERSION,
        instructions=instructions,
        get_tool_input_schema=lambda name: None,  # No argument is mirrored in a header.
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


class _Exchange:
    """Both ends of an ASGI request whose body has been read."""

    def __init__(self, body: bytes) -> None:
        self._unread = [body]
        self.reply = Fetched(500, httpx.Headers(), b"")

    async def receive(self) -> dict[str, Any]:
        if not self._unread:
            await trio.sleep_forever()
        return {"type": "http.request", "body": self._unread.pop()}

    async def send(self, message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            self.reply = Fetched(message["status"], httpx.Headers(message.get("headers")), b"")
        else:
            self.reply.body += message.get("body", b"")
