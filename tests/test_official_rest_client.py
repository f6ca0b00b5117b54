"""The official client over HTTP+JSON, against a node in this process."""

import asyncio

import httpx
import pytest
import trio
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, Role, SendMessageRequest
from a2a.utils.errors import TaskNotCancelableError, TaskNotFoundError

from posthouse.providers.agents.echo import Echo
from tests.support.node import bearer


async def test_it_streams_gets_lists_and_understands_errors(node, owner):
    await node.connect(await node.add_agent(owner, "echo"), Echo())
    paths = []

    async def note(request):
        paths.append(request.url.path)

    async def use():
        async with httpx.AsyncClient(
            headers=bearer(owner.token), trust_env=False, event_hooks={"request": [note]}
        ) as http:
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=["HTTP+JSON"])
            client = await create_client(f"{node.url}/a/echo", config)
            request = SendMessageRequest(message=new_text_message("hello", role=Role.ROLE_USER))
            events = [event async for event in client.send_message(request)]
            assert get_artifact_text(events[2].artifact_update.artifact) == "hello"

            task = await client.get_task(GetTaskRequest(id=events[0].task.id, history_length=1))
            assert [task] == list((await client.list_tasks(ListTasksRequest(include_artifacts=True))).tasks)
            with pytest.raises(TaskNotCancelableError):
                await client.cancel_task(CancelTaskRequest(id=task.id))
            with pytest.raises(TaskNotFoundError):
                await client.get_task(GetTaskRequest(id="missing"))

    await trio.to_thread.run_sync(asyncio.run, use())
    assert "/a/echo/message:stream" in paths
