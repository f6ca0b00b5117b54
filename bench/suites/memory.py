"""What waiting costs: tasks that wait for an answer, and streams with nothing to say."""

from contextlib import ExitStack

import msgspec
import trio

from bench.a2a_work import batch_of, call
from bench.load import Client, Target, WrongReply, connect, rate
from bench.report import Run
from bench.servers import Node
from posthouse.cli import process

WAITING_TASKS, IDLE_STREAMS, BATCH, SENDERS = 100_000, 5000, 50, 4


async def ask_many(client: Client) -> list[str]:
    calls = [call("SendMessage", "ask") | {"id": number} for number in range(BATCH)]
    tasks = [reply["result"]["task"] for reply in msgspec.json.decode(await client.request(msgspec.json.encode(calls)))]
    if any(task["status"]["state"] != "TASK_STATE_INPUT_REQUIRED" for task in tasks):
        raise WrongReply(tasks)
    return [task["id"] for task in tasks]


async def leave_waiting(target: Target) -> list[str]:
    task_ids: list[str] = []

    async def send() -> None:
        async with connect(target) as client:
            for _ in range(WAITING_TASKS // BATCH // SENDERS):
                task_ids.extend(await ask_many(client))

    async with trio.open_nursery() as nursery:
        for _ in range(SENDERS):
            nursery.start_soon(send)
    return task_ids


async def watch(target: Target, task_id: str, task_status: trio.TaskStatus[None]) -> None:
    async with connect(target) as client:
        request = {"jsonrpc": "2.0", "id": 1, "method": "SubscribeToTask", "params": {"id": task_id}}
        stream = client.stream(msgspec.json.encode(request))
        if task_id.encode() not in await anext(stream):
            raise WrongReply("no snapshot")
        task_status.started()
        async for _ in stream:
            pass


async def measure(run: Run) -> None:
    process.prepare()  # Raises the limit on open files.
    with ExitStack() as stack:
        node = Node(stack, run.folder())
        target = node.agent("timed")
        await rate(target, batch_of(1), 1, 0.5)
        idle_mb = node.memory_mb()
        task_ids = await leave_waiting(target)
        await trio.sleep(5)
        waiting_mb = node.memory_mb()
        async with trio.open_nursery() as nursery:
            for task_id in task_ids[:IDLE_STREAMS]:
                await nursery.start(watch, target, task_id)
            streams_mb = node.memory_mb()
            nursery.cancel_scope.cancel()
    figures = {
        "Idle node": idle_mb,
        f"{WAITING_TASKS:,} waiting tasks add": waiting_mb - idle_mb,
        f"{IDLE_STREAMS:,} idle streams add": streams_mb - waiting_mb,
    }
    run.record("Resident memory", "MB", figures)
