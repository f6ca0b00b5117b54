import json
from uuid import uuid4

import script
from a2a.client import ClientConfig
from strands import Agent, ToolContext, tool
from strands.agent.a2a_agent import A2AAgent
from strands.models import Model
from strands.multiagent.a2a import A2AServer
from strands.vended_interventions.hitl import HumanInTheLoop


class Scripted(Model):
    def update_config(self, **config):
        pass

    def get_config(self):
        return {}

    def structured_output(self, *arguments, **options):
        raise NotImplementedError

    async def stream(self, messages, *arguments, **options):
        texts = [each["text"] for one in messages if one["role"] == "user" for each in one["content"] if "text" in each]
        result = messages[-1]["content"][0].get("toolResult")
        call = None if result else script.TOOL_CALLS.get(texts[-1])
        yield {"messageStart": {"role": "assistant"}}
        if call:
            yield {"contentBlockStart": {"start": {"toolUse": {"name": call[0], "toolUseId": str(uuid4())}}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(call[1])}}}}
        else:
            async for word in script.words(texts, result and result["content"][0]["text"]):
                yield {"contentBlockDelta": {"delta": {"text": word}}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use" if call else "end_turn"}}


@tool(context=True)
def ask(message: str, tool_context: ToolContext) -> str:
    """Asks the user."""
    return tool_context.interrupt("ask", reason=message)


def make_agent(context_id):
    tools, approvals = [ask, tool(script.delete)], [HumanInTheLoop(allowed_tools=["ask"])]
    return Agent(Scripted(), tools=tools, interventions=approvals, description="Scripted.", callback_handler=None)


def make_app(port):
    return A2AServer(
        agent_factory=make_agent, port=port, enable_a2a_compliant_streaming=not script.HAS_DEFAULTS
    ).to_starlette_app()


async def call(url, http, text):
    return await A2AAgent(url, client_config=ClientConfig(httpx_client=http)).invoke_async(text)


script.main(make_app, call)
