"""`langgraph dev` serves `graph`."""

import json
from uuid import uuid4

import script
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.types import interrupt


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, *arguments, **options):
        raise NotImplementedError

    async def _agenerate(self, messages, *arguments, **options):
        return await agenerate_from_stream(self._astream(messages))

    async def _astream(self, messages, *arguments, **options):
        texts = [message.text for message in messages if message.type == "human"]
        result = messages[-1].text if messages[-1].type == "tool" else None
        if result is None and (call := script.TOOL_CALLS.get(texts[-1])):
            chunk = {"name": call[0], "args": json.dumps(call[1]), "id": str(uuid4()), "index": 0}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[chunk]))
            return
        async for word in script.words(texts, result):
            yield ChatGenerationChunk(message=AIMessageChunk(word))


def ask(message: str) -> str:
    """Asks the user."""
    return str(interrupt(message))


graph = create_agent(Scripted(), [ask, script.delete], middleware=[HumanInTheLoopMiddleware({"delete": True})])
