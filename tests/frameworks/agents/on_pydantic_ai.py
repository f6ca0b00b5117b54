"""For both versions of fasta2a."""

import json
from importlib.metadata import version

import script
from fasta2a.client import A2AClient
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, Tool, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

IS_OLD = version("fasta2a").startswith("0.")


def user_texts(messages):
    return [part.content for message in messages for part in message.parts if part.part_kind == "user-prompt"]


async def reply(messages, info):
    texts = user_texts(messages)
    call = script.TOOL_CALLS.get(texts[-1])
    return ModelResponse([ToolCallPart(*call) if call else TextPart(await script.whole(texts))])


async def stream(messages, info):
    texts = user_texts(messages)
    if call := script.TOOL_CALLS.get(texts[-1]):
        yield {0: DeltaToolCall(call[0], json.dumps(call[1]))}
        return
    async for word in script.words(texts):
        yield word


def make_app(port):
    tools, outputs = [Tool(script.delete, requires_approval=True)], [str, DeferredToolRequests]
    agent = Agent(FunctionModel(reply, stream_function=stream), name="scripted", tools=tools, output_type=outputs)
    if IS_OLD:
        return agent.to_a2a()
    from fasta2a.pydantic_ai import agent_to_a2a

    return agent_to_a2a(agent)


async def call(url, http, text):
    message = {"role": "user", "kind": "message", "message_id": "m", "parts": [{"kind": "text", "text": text}]}
    result = (await A2AClient(f"{url}/rpc", http).send_message(message))["result"]
    return (result if IS_OLD else result["task"])["artifacts"][0]["parts"][0]["text"]


script.main(make_app, call)
