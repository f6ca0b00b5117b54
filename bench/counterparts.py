"""The far ends of the node's own calls and of its pull inbox. They run in the benchmark's process."""

import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import msgspec
import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from quart import request
from quart_trio import QuartTrio

from bench.a2a_work import call, text_in
from bench.interface_work import post
from bench.load import Client, Target, Work, WrongReply, connect

REPLYING_CONNECTIONS = 8


class WebService:
    """An agent for `--http` at /agent, and a receiver of push notifications at /push."""

    def __init__(self) -> None:
        self.url = ""
        self._awaited: dict[str, trio.MemorySendChannel[Any]] = {}

    async def start(self, nursery: trio.Nursery) -> None:
        app = QuartTrio(__name__)
        app.post("/agent")(self._echo)
        app.post("/push/<key>")(self._take_push)
        config = Config.from_mapping(bind="127.0.0.1:0", backlog=1024, keep_alive_max_requests=2**31, loglevel="ERROR")
        (self.url,) = await nursery.start(partial(serve, app, config))

    async def _echo(self) -> str:
        return str(msgspec.json.decode(await request.get_data())["text"])

    async def _take_push(self, key: str) -> str:
        await self._awaited[key].send(msgspec.json.decode(await request.get_data()))
        return ""

    def pushed_task(self, text_bytes: int) -> Work:
        """From the message to the push that says that its task has completed."""

        async def work(client: Client) -> int:
            text, key, output = secrets.token_hex(text_bytes // 2), secrets.token_hex(8), ""
            self._awaited[key], events = trio.open_memory_channel[Any](8)
            body, config = call("SendMessage", text), {"url": f"{self.url}/push/{key}"}
            body["params"]["configuration"] = {"returnImmediately": True, "taskPushNotificationConfig": config}
            if "result" not in (reply := await post(client, body)):
                raise WrongReply(reply)
            async for event in events:
                if "artifactUpdate" in event:
                    output += text_in(event["artifactUpdate"]["artifact"])
                elif (state := event["statusUpdate"]["status"]["state"]) != "TASK_STATE_WORKING":
                    break
            if (state, output) != ("TASK_STATE_COMPLETED", text):
                raise WrongReply(f"{state}, with {len(output)} of {len(text)} characters")
            del self._awaited[key]
            return 1

        return work


async def while_pulling(owner_api: Target, measure: Callable[[], Awaitable[float]]) -> float:
    async with trio.open_nursery() as nursery:
        await nursery.start(_pull, owner_api)
        figure = await measure()
        nursery.cancel_scope.cancel()
    return figure


async def _pull(owner_api: Target, task_status: trio.TaskStatus[None]) -> None:
    """An agent that long-polls its inbox and echoes what it finds."""

    async def reply_to(items: Iterator[Any], client: Client) -> None:
        for item in items:
            reply = {"parts": item["message"]["parts"], "artifact": True}
            await post(client, reply, f"{owner_api.path}/tasks/{item['id']}/reply")

    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(connect(owner_api)) for _ in range(REPLYING_CONNECTIONS)]
        task_status.started()
        while True:
            items = msgspec.json.decode(await clients[0].request(b"", f"{owner_api.path}/inbox?wait=25", "GET"))[
                "tasks"
            ]
            shared = iter(items)
            async with trio.open_nursery() as nursery:
                for client in clients[: len(items)]:
                    nursery.start_soon(reply_to, shared, client)
