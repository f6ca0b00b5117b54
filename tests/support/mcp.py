"""The official MCP client, on a node."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.node import _NO_TLS, bearer

STATELESS, HANDSHAKE = "2026-07-28", "2025-11-25"


def plain_http(**options):
    return httpx2.AsyncClient(trust_env=False, verify=_NO_TLS, timeout=30, **options)


class Model:
    """Calls tools as a model would. The client checks each result against the tool's output schema."""

    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content.get("untrusted", result.structured_content)

    async def refusal(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return json.loads(result.content[0].text)


@asynccontextmanager
async def model_of(node, token=None, mode="auto", **http_options):
    async with (
        plain_http(headers=bearer(token), **http_options) as http,
        Client(streamable_http_client(f"{node.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Model(client)
