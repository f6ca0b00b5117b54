"""Lists, search, the inbox and the graph, on a node with a short history and on one with ten times as much."""

from contextlib import ExitStack
from functools import partial

import msgspec
import trio

from bench.a2a_work import call, check_echo
from bench.load import Client, Target, Work, WrongReply, connect, median_ms
from bench.report import Run
from bench.servers import Node

SIZES = (10_000, 100_000)
BATCH, CONNECTIONS = 50, 4
# One batch in ten goes to a person, and waits in their inbox.
ASKING_EVERY = 10

# Each page, and the list in its reply that may not be empty.
PAGES = {
    "Tasks": ("/api/tasks", "tasks"),
    "The inbox": ("/api/inbox", "tasks"),
    "Runs": ("/api/runs", "runs"),
    "Waiting runs": ("/api/runs?status=waiting", "runs"),
    "Runs of one participant": ("/api/runs?participant=timed", "runs"),
    "A search for a rare word": ("/api/runs?q=PO-123", "runs"),
    "A search for a common word": ("/api/runs?q=hoodies", "runs"),
    "A search for both": ("/api/runs?q=hoodies+PO-123", "runs"),
    "Activity": ("/api/activity", "entries"),
    "The graph": ("/api/graph", "tasks"),
    "Conversations": ("/api/conversations", "conversations"),
    "One conversation": ("/api/conversations/bench/timed", "messages"),
}


async def fill(node: Node, tasks: int) -> Target:
    """Through the node's own routes, so that the store holds what real use would leave."""
    agent, asker = node.agent("timed"), node.add_address("asker")
    batches = iter(range(tasks // BATCH))

    async def send_batches() -> None:
        async with connect(agent) as client:
            for batch in batches:
                texts = [f"Order hoodies for PO-{batch * BATCH + number}" for number in range(BATCH)]
                calls = [call("SendMessage", text) | {"id": number} for number, text in enumerate(texts)]
                if batch % ASKING_EVERY == 0:
                    replies = await client.request(msgspec.json.encode(calls), "/a/bench/rpc", token=asker)
                    if replies.count(b"TASK_STATE_INPUT_REQUIRED") != BATCH:
                        raise WrongReply(replies[:500])
                    continue
                for reply in msgspec.json.decode(await client.request(msgspec.json.encode(calls))):
                    check_echo(reply, texts[reply["id"]])

    async with trio.open_nursery() as nursery:
        for _ in range(CONNECTIONS):
            nursery.start_soon(send_batches)
    return agent


def read_page(path: str, listed: str) -> Work:
    async def work(client: Client) -> int:
        if not msgspec.json.decode(await client.request(b"", path, "GET"))[listed]:
            raise WrongReply(f"{path} found nothing")
        return 1

    return work


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        nodes = {f"{size:,} tasks": await fill(Node(stack, run.folder()), size) for size in SIZES}
        for title, page in PAGES.items():
            times = {name: partial(median_ms, at, read_page(*page), run.seconds / 8) for name, at in nodes.items()}
            await run.compare(title, "median ms", times, higher_is_better=False)
