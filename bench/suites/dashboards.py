"""Many dashboards on one workspace's /api/events: whether each gets every event, and how late."""

import re
import resource
import statistics
import time
from contextlib import ExitStack, aclosing
from datetime import datetime
from functools import partial

import msgspec
import trio

from bench.a2a_work import blocking_task
from bench.load import REPLY_TIMEOUT_S, Target, WrongReply, connect, median_ms
from bench.report import Run
from bench.servers import Node

READERS = (1, 100, 1000)
EVENTS_A_SECOND, EVENTS_A_TASK = 100, 5
_ID = re.compile(rb"^id: (\d+)$", re.MULTILINE)

# When a write arrived, and the ids of its events.
Arrival = tuple[float, list[bytes]]


async def watch(target: Target, events: int, arrivals: list[Arrival], task_status: trio.TaskStatus[None]) -> None:
    async with connect(target) as client, aclosing(client.stream(b"", "/api/events", "GET")) as writes:
        await anext(writes)
        task_status.started()
        while events > 0:
            ids = _ID.findall(await anext(writes))
            arrivals.append((time.time(), ids))
            events -= len(ids)


async def recorded_at(target: Target, since: int) -> dict[int, float]:
    """By id, when the node decided on each later entry, which is before its commit."""
    times, position = {}, since
    async with connect(target) as client:
        while position is not None:
            page = msgspec.json.decode(await client.request(b"", f"/api/activity?since={position}", "GET"))
            times |= {entry["seq"]: datetime.fromisoformat(entry["at"]).timestamp() for entry in page["entries"]}
            position = page["next"]
    return times


async def p99_delay_ms(target: Target, readers: int, seconds: float) -> float:
    tasks = max(1, round(seconds * EVENTS_A_SECOND / EVENTS_A_TASK))
    since = max(await recorded_at(target, 0))
    seen: list[list[Arrival]] = [[] for _ in range(readers)]
    with trio.fail_after(seconds + REPLY_TIMEOUT_S):
        async with trio.open_nursery() as nursery:
            for arrivals in seen:
                await nursery.start(watch, target, tasks * EVENTS_A_TASK, arrivals)
            started = trio.current_time()
            for number in range(tasks):
                # Each task has its own caller, so that a slow node does not slow the load.
                await trio.sleep_until(started + number * EVENTS_A_TASK / EVENTS_A_SECOND)
                nursery.start_soon(median_ms, target, blocking_task(), 0)

    times = await recorded_at(target, since)
    for arrivals in seen:
        if [int(seq) for _, ids in arrivals for seq in ids] != list(times):
            raise WrongReply("a reader missed or repeated an event")
    delays_s = [at - times[int(seq)] for arrivals in seen for at, ids in arrivals for seq in ids]
    return statistics.quantiles(delays_s, n=100, method="inclusive")[-1] * 1000


async def measure(run: Run) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * max(READERS)), hard))
    with ExitStack() as stack:
        target = Node(stack, run.folder()).agent("timed")
        await median_ms(target, blocking_task(), 0)  # Waits for the tunnel.
        delays = {f"{count:,} dashboards": partial(p99_delay_ms, target, count, run.seconds) for count in READERS}
        await run.compare(f"/api/events at {EVENTS_A_SECOND} events a second", "p99 ms", delays, higher_is_better=False)
