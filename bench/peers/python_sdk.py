"""The work of bench/agent.py on the official Python SDK: python -m bench.peers.python_sdk PORT [DATABASE]"""

import asyncio
import sys
import time

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

from bench.a2a_work import PACE_S


class TimedAgent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        order, _, count = context.get_user_input().partition(" ")
        if order == "chunks":
            for number in range(int(count)):
                await updater.add_artifact([new_text_part(f"chunk {number} ")], "answer", append=number > 0)
        elif order == "paced":
            started = time.time()
            for number in range(int(count)):
                due = started + number * PACE_S
                await asyncio.sleep(max(0, due - time.time()))
                await updater.add_artifact([new_text_part(f"due {due:.3f} ")], "answer", append=number > 0)
        else:
            await updater.add_artifact(list(context.message.parts), "echo", last_chunk=True)
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def serve(port: int, database: str) -> None:
    interface = AgentInterface(url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version="1.0")
    card = AgentCard(
        name="Timed",
        description="Does the benchmark's work.",
        version="1",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="echo", name="Echo", description="Echoes.", tags=["echo"])],
    )
    store = InMemoryTaskStore()
    if database:
        # A long busy timeout, or its connections fail each other's requests at this concurrency.
        store = DatabaseTaskStore(create_async_engine(f"sqlite+aiosqlite:///{database}", connect_args={"timeout": 60}))
    handler = DefaultRequestHandler(TimedAgent(), store, card)
    app = Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error")


if __name__ == "__main__":
    serve(int(sys.argv[1]), sys.argv[2])
