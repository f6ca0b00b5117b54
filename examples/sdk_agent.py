"""An agent on the official Python SDK, which knows nothing of Posthouse.

    python examples/sdk_agent.py 9000
    posthouse tunnel --server URL --token TOKEN --to http://127.0.0.1:9000

It counts aloud to the number that it is sent, and asks for one if it gets anything else.
"""

import asyncio
import sys

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette


class Counter(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = context.current_task
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        text = context.get_user_input().strip()
        print(f"received {text!r}", flush=True)
        if not text.isdecimal():
            await updater.requires_input(updater.new_agent_message([new_text_part("How far shall I count?")]))
            return
        await updater.start_work()
        for number in range(1, int(text) + 1):
            await updater.add_artifact([new_text_part(f"{number} ")], "count", append=number > 1)
            await asyncio.sleep(0.02)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        print("canceled", flush=True)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def serve(port: int) -> None:
    card = AgentCard(
        name="Counter",
        description="Counts aloud.",
        version="1.0.0",
        supported_interfaces=[
            AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="count", name="Count", description="Counts to a number.", tags=["numbers"])],
    )
    handler = DefaultRequestHandler(Counter(), InMemoryTaskStore(), card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")


if __name__ == "__main__":
    serve(int(sys.argv[1]))
