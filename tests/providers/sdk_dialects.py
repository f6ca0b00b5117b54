"""The example agent on the official SDK's server, once for each way of speaking. Each serves nothing else.

Every card names another origin: the URL given after the port.
"""

import sys
from pathlib import Path

import uvicorn
from a2a.compat.v0_3.conversions import to_compat_agent_card
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from sdk_agent import Counter


def only_v03(route):
    async def endpoint(request):
        if "/" not in (await request.json())["method"]:
            return JSONResponse({"jsonrpc": "2.0", "id": 1, "error": {"code": -32601, "message": "Method not found"}})
        return await route.endpoint(request)

    return Route(route.path, endpoint, methods=["POST"])


def agent(name, binding, version, streaming):
    interface = AgentInterface(url=f"{sys.argv[2]}/{name}/a2a", protocol_binding=binding, protocol_version=version)
    capabilities = AgentCapabilities(streaming=streaming)
    card = AgentCard(name=name, version="1", supported_interfaces=[interface], capabilities=capabilities)
    handler = DefaultRequestHandler(Counter(), InMemoryTaskStore(), card)
    if version == "0.3":
        old_card = JSONResponse(to_compat_agent_card(card).model_dump(mode="json", by_alias=True, exclude_none=True))
        (rpc,) = create_jsonrpc_routes(handler, "/a2a", enable_v0_3_compat=True)
        return Mount(f"/{name}", routes=[Route("/.well-known/agent.json", old_card), only_v03(rpc)])
    is_rpc = binding == "JSONRPC"
    calls = create_jsonrpc_routes(handler, "/a2a") if is_rpc else [Mount("/a2a", routes=create_rest_routes(handler))]
    return Mount(f"/{name}", routes=[*create_agent_card_routes(card), *calls])


if __name__ == "__main__":
    dialects = {"rpc": ("JSONRPC", "1.0"), "rest": ("HTTP+JSON", "1.0"), "old": ("JSONRPC", "0.3")}
    agents = [
        agent(name + suffix, *dialect, streaming=not suffix)
        for name, dialect in dialects.items()
        for suffix in ("", "-polled")
    ]
    uvicorn.run(Starlette(routes=agents), host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
