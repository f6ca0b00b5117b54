"""What the node's tools look like to the Model Context Protocol. The `mcp` package speaks the protocol itself."""

from typing import Any, Protocol

import msgspec

from posthouse.wire.a2a.jsonrpc import CallId, Failure, Outcome
from posthouse.wire.codec import Shape, encode

MCP_PATH = "/mcp"
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603


def failure(call_id: CallId, code: int, message: str) -> bytes:
    return encode(Outcome("2.0", call_id, error=Failure(code, message)))


class Hints(Shape):
    read_only_hint: bool
    destructive_hint: bool
    idempotent_hint: bool


class ToolListing(Shape):
    name: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]
    annotations: Hints


class ToolResult(msgspec.Struct):
    json: bytes
    is_error: bool = False


class Tools(Protocol):
    """The tools as one caller has them."""

    def listings(self) -> list[ToolListing]: ...

    async def call(self, name: str, arguments: bytes) -> ToolResult | None:
        """None if no tool has that name."""
