from uuid import uuid4

import script
from a2a.client import A2ACardResolver
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from agent_framework import (
    Agent,
    BaseChatClient,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FileHistoryProvider,
    FunctionInvocationLayer,
    ResponseStream,
    tool,
)
from agent_framework_a2a import A2AAgent, A2AExecutor
from starlette.applications import Starlette


class Scripted(FunctionInvocationLayer, BaseChatClient):
    def _inner_get_response(self, *, messages, stream, options, **others):
        texts = [message.text for message in messages if message.role == "user"]

        async def updates():
            if call := script.TOOL_CALLS.get(texts[-1]):
                content = Content.from_function_call(call_id=str(uuid4()), name=call[0], arguments=call[1])
                yield ChatResponseUpdate(role="assistant", contents=[content])
                return
            async for word in script.words(texts):
                yield ChatResponseUpdate(role="assistant", contents=[Content.from_text(word)])

        response = ResponseStream(updates(), finalizer=ChatResponse.from_updates)
        return response if stream else response.get_final_response()


def make_app(port):
    interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(name="scripted", supported_interfaces=[interface], capabilities=AgentCapabilities(streaming=True))
    tools = [tool(script.delete, approval_mode="always_require")]
    history = [] if script.HAS_DEFAULTS else [FileHistoryProvider("history")]
    agent = Agent(client=Scripted(), tools=tools, context_providers=history)
    executor = A2AExecutor(agent, stream=not script.HAS_DEFAULTS)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])


async def call(url, http, text):
    card = await A2ACardResolver(http, url).get_agent_card()
    return (await A2AAgent(agent_card=card, http_client=http).run(text)).text


script.main(make_app, call)
