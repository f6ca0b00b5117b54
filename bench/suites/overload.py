"""One workspace sends ten times the calls that it may have open, and another goes on with its work."""

import secrets
from collections import Counter
from contextlib import ExitStack

import msgspec
import trio

from bench.a2a_work import blocking_task, call, check_echo
from bench.load import Target, WrongReply, connect, median_ms
from bench.report import Run
from bench.servers import Node
from posthouse.routes.http.admission import AdmissionSettings

BATCH = 50
CONNECTIONS = 10 * AdmissionSettings().max_open_calls // BATCH
# Far less than `Retry-After` asks for.
RETRY_S = 0.2


async def flood(target: Target, counts: Counter[str]) -> None:
    while True:
        async with connect(target) as client:
            try:
                while True:
                    calls = [call("SendMessage", "busy") | {"id": secrets.token_hex(4)} for _ in range(BATCH)]
                    for reply in msgspec.json.decode(await client.request(msgspec.json.encode(calls))):
                        check_echo(reply, "busy")
                    counts["done"] += BATCH
            except WrongReply as reply:
                if "HTTP/1.1 429" not in str(reply):
                    raise
                counts["refused"] += BATCH
        await trio.sleep(RETRY_S)


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        node = Node(stack, run.folder())
        busy = node.agent("busy")
        node.act_as("neighbour")
        quiet = node.agent("quiet")
        alone_ms, idle_mb = await median_ms(quiet, blocking_task(), 1), node.memory_mb()
        counts: Counter[str] = Counter()
        seconds = 5 * run.seconds
        async with trio.open_nursery() as nursery:
            for _ in range(CONNECTIONS):
                nursery.start_soon(flood, busy, counts)
            beside_ms = await median_ms(quiet, blocking_task(), seconds)
            figures = {
                "The busy one's tasks done, a second": counts["done"] / seconds,
                "Its calls refused with 429, a second": counts["refused"] / seconds,
                "The other's task alone, median ms": alone_ms,
                "The other's task meanwhile, median ms": beside_ms,
                "Memory above idle, MB": node.memory_mb() - idle_mb,
                "Write-ahead log, MB": (node.folder / "posthouse.db-wal").stat().st_size / 1e6,
            }
            nursery.cancel_scope.cancel()
    run.record("Ten times a workspace's share", "figure", figures)
