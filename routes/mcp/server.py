"""MCP's Streamable HTTP transport, with no sessions and no streams: one POST, one JSON reply."""

from http import HTTPStatus
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import trio
from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import ANYONE, MCP_CLIENT
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.cors import McpOrigins
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import ErrorEnvelope
from posthouse.routes.mcp.operations import InternalClient, Operations
from posthouse.routes.mcp.toolbox import UNTRUSTED, Toolbox
from posthouse.wire import mcp
from posthouse.wire.a2a.jsonrpc import Call, Outcome
from posthouse.wire.errors import Forbidden, Invalid, Malformed, MethodNotAllowed, Refusal
from posthouse.wire.identity.principals import Principal
from posthouse.wire.json_limits import ItemCount
from posthouse.wire.mcp import MCP_PATH
from posthouse.wire.settings import Limits, Site

INSTRUCTIONS = (
    "Posthouse gives agents and people addresses, mailboxes and credit accounts. Find an agent, send it a task, and "
    "follow the task. Amounts that end in Uc are microcredits, as strings: 1 credit is 1000000 Uc, or one US cent. "
    f"Only the account's owner, in person, approves spending or changes a cap. {UNTRUSTED}"
)


def _spell(refusal: Refusal) -> bytes:
    code = mcp.INTERNAL_ERROR if refusal.status >= 500 else mcp.INVALID_REQUEST
    return mcp.failure(None, mcp.PARSE_ERROR if isinstance(refusal, Malformed) else code, str(refusal))


routes = Routes(ErrorEnvelope(Outcome, _spell), tag="mcp.server")


class McpServer:
    def __init__(self, operations: Operations, limits: Limits) -> None:
        self._operations, self._limits, self._is_loaded = operations, limits, False

    async def answer(self, request: Request, caller: Principal, body: bytes) -> Response:
        ItemCount(self._limits).add(body, Any)  # The library builds every value, `data` too.
        if not self._is_loaded:  # That takes about a second, which other callers should not wait for.
            await trio.to_thread.run_sync(import_module, "posthouse.providers.mcp_library")
            self._is_loaded = True
        from posthouse.providers import mcp_library

        toolbox = Toolbox(InternalClient(self._operations, request, caller))
        reply = await mcp_library.answer(toolbox, INSTRUCTIONS, request.scope["headers"], body)
        if "Content-Type" not in reply.headers:  # The library refuses some requests in plain text.
            raise Invalid(reply.body.decode(errors="replace"))
        return TrioResponse(reply.body, reply.status, content_type=reply.headers["Content-Type"])


@routes.post(MCP_PATH, allow=MCP_CLIENT, takes=Call, reply=(Outcome, HTTPStatus.ACCEPTED))
async def serve_mcp(
    request: Request, caller: Principal, server: McpServer, bodies: Bodies, site: Site, origins: McpOrigins
) -> Response:
    """The node's tools, over the Model Context Protocol."""
    # The Host header is no guide here: a page that rebinds its own name to this node would match it.
    public = urlsplit(site.public_url)
    own_origin = f"{public.scheme}://{public.netloc}"
    if request.headers.get("Origin", own_origin) not in (own_origin, *origins.allowed):
        raise Forbidden(f"only pages of {own_origin}, and of sites that --mcp-origin names, may call {MCP_PATH}")
    return await server.answer(request, caller, await bodies.read_json(request, caller))


@routes.route("GET", MCP_PATH, allow=ANYONE, status=405, reply=Outcome)
@routes.route("DELETE", MCP_PATH, allow=ANYONE, status=405, reply=Outcome)
async def refuse_mcp_session() -> Response:
    """Always 405: there is no stream to open and no session to end."""
    response = routes.envelope.response(MethodNotAllowed(f"{MCP_PATH} is stateless, and takes only POST"))
    response.headers["Allow"] = "POST"
    return response
