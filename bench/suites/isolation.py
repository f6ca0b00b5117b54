"""What one caller can cost everyone else: the node's peak memory, and how long others wait meanwhile. Linux only."""

import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from pathlib import Path

import httpx
import trio

from bench import heavy_work
from bench.heavy_work import Heavy
from bench.load import REPLY_TIMEOUT_S, WrongReply
from bench.report import Run
from bench.servers import Node
from posthouse.cli import process

Rows = dict[str, Callable[[Heavy], Awaitable[None]]]

ROWS: Rows = {
    "20 reads at once of a 60 MB task": heavy_work.many_reads,
    "An anonymous batch of 50 such reads": heavy_work.anonymous_batch,
    "Messages of 600,000 and 2,500,000 parts": heavy_work.many_parts,
    "A 28 MB table, there and back": heavy_work.table,
    "30 MB bodies that are too deep": heavy_work.too_deep,
    "A batch of 55 reads of 30,000 chunks": heavy_work.batch_of_long_logs,
    "30 answers to a form with a slow pattern": heavy_work.slow_forms,
    "ListTasks over 20 statuses of 8 MB": heavy_work.list_of_long_statuses,
    "15 messages of 5 MB to one task": heavy_work.endless_input,
    "A tunnel meets 40 queued tasks of 10 MB": heavy_work.queue_of_large_tasks,
    "A task of 1,200 turns": heavy_work.many_turns,
    "20,000 chunks with a metadata key each": heavy_work.keyed_chunks,
    "1,000 idempotency keys": heavy_work.idempotency_records,
    "A login beside 3,000 credentials' streams": heavy_work.login_beside_streams,
    "A lone surrogate from an agent": heavy_work.lone_surrogate,
}
SHORT_QUEUE_ROWS: Rows = {
    "A batch of 100 against a queue of 10": heavy_work.batch_against_a_short_queue,
    "No file descriptors left": heavy_work.no_files_left,
}
FIGURES = (
    ("The node's peak resident memory", "MB"),
    ("The slowest /healthz meanwhile", "ms"),
    ("Another workspace's slowest read of its inbox", "ms"),
    ("The time that it took", "s"),
)


def take_peak_mb(node: Node) -> float:
    """Since the last call."""
    folder = Path(f"/proc/{node.process.pid}")
    peak_kb = (folder / "status").read_text().partition("VmHWM:")[2].split()[0]
    (folder / "clear_refs").write_text("5")
    return int(peak_kb) / 1024


def start_prober(stack: ExitStack, node: Node) -> Callable[[], list[float]]:
    """The function that it returns gives the slowest answers since its last call, in ms."""
    node.act_as("neighbour")
    command = [sys.executable, "-m", "bench.prober", str(node.port), node.key]
    prober = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))

    def take_slowest_ms() -> list[float]:
        assert prober.stdout is not None
        print(file=prober.stdin, flush=True)
        healthz_s, inbox_s = prober.stdout.readline().split()
        return [1000 * float(healthz_s), 1000 * float(inbox_s)]

    take_slowest_ms()
    return take_slowest_ms


async def drive(run: Run, rows: Rows, *flags: object) -> tuple[dict[str, list[float]], list[str]]:
    """All on one node, so that a row also pays for what earlier ones left. Returns the figures and the failures."""
    figures, failures = {}, []
    with ExitStack() as stack:
        node = Node(stack, run.folder(), *flags)
        async with httpx.AsyncClient(base_url=node.url, timeout=None, trust_env=False) as http:
            heavy = Heavy(stack, node, http, node.key)
            heavy.connect(await heavy.add_address("greedy", access="public"))
            await heavy.finished("brief")
            take_slowest_ms = start_prober(stack, node)
            for name, work in rows.items():
                started = time.perf_counter()
                try:
                    with trio.fail_after(REPLY_TIMEOUT_S):
                        await work(heavy)
                except* (WrongReply, httpx.HTTPError, trio.TooSlowError) as errors:
                    failures.append(f"{name}: {errors.exceptions[0]!r}")
                figures[name] = [take_peak_mb(node), *take_slowest_ms(), time.perf_counter() - started]
    return figures, failures


async def measure(run: Run) -> None:
    process.prepare()  # Raises the limit on open files.
    figures, failures = await drive(run, ROWS)
    more_figures, more_failures = await drive(run, SHORT_QUEUE_ROWS, "--max-queued-tasks", 10)
    for column, (title, unit) in enumerate(FIGURES):
        run.record(title, unit, {name: row[column] for name, row in (figures | more_figures).items()})
    if failures or more_failures:
        raise WrongReply("\n".join(failures + more_failures))
