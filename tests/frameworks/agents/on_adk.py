import script
from google.adk.a2a.converters.request_converter import convert_a2a_request_to_agent_run_request
from google.adk.a2a.executor.a2a_agent_executor import A2aAgentExecutor
from google.adk.a2a.executor.config import A2aAgentExecutorConfig
from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.agents.run_config import StreamingMode
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool, request_input
from google.genai.types import Content, Part


def response(part, **fields):
    return LlmResponse(content=Content(role="model", parts=[part]), **fields)


class Scripted(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        contents = llm_request.contents
        texts = [part.text for content in contents if content.role == "user" for part in content.parts if part.text]
        result = contents[-1].parts[0].function_response
        if not result and (call := script.TOOL_CALLS.get(texts[-1])):
            name = request_input.name if call[0] == "ask" else call[0]
            yield response(Part.from_function_call(name=name, args=call[1]))
            return
        text = ""
        async for word in script.words(texts, result and result.response):
            text += word
            if stream:
                yield response(Part(text=word), partial=True)
        yield response(Part(text=text))


def streaming(*arguments, **options):
    request = convert_a2a_request_to_agent_run_request(*arguments, **options)
    request.run_config.streaming_mode = StreamingMode.SSE
    return request


def make_app(port):
    tools = [request_input, FunctionTool(script.delete, require_confirmation=True)]
    agent = LlmAgent(name="scripted", model=Scripted(model="scripted"), tools=tools)
    if script.HAS_DEFAULTS:
        return to_a2a(agent, port=port)
    config = A2aAgentExecutorConfig(request_converter=streaming)
    return to_a2a(
        agent, port=port, agent_executor_factory=lambda runner: A2aAgentExecutor(runner=runner, config=config)
    )


async def call(url, http, text):
    remote = RemoteA2aAgent("remote", f"{url}/.well-known/agent-card.json", httpx_client=http)
    events = await InMemoryRunner(remote).run_debug(text, quiet=True)
    return "".join(part.text or "" for event in events if event.content for part in event.content.parts)


script.main(make_app, call)
