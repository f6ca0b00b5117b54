"""The node's processor time for one task, beside the last release's."""

from contextlib import ExitStack
from functools import partial

from bench import release
from bench.a2a_work import batch_of, blocking_task
from bench.load import Client, Target, Work, rate
from bench.report import Run
from bench.servers import Node

CONNECTIONS = 32


async def cpu_us(node: Node, target: Target, work: Work, seconds: float) -> float:
    done = 0

    async def counted(client: Client) -> int:
        nonlocal done
        operations = await work(client)
        done += operations
        return operations

    before_s = node.cpu_s()
    await rate(target, counted, CONNECTIONS, seconds)
    return (node.cpu_s() - before_s) / done * 1e6


async def measure(run: Run) -> None:
    with ExitStack() as stack:
        old = release.unpack(run.folder())
        old_node = Node(stack, run.folder(), posthouse=(*old, "posthouse.cli"), agent=(*old, "bench.agent"))
        nodes = {"Posthouse": Node(stack, run.folder()), f"Posthouse at {release.RELEASE}": old_node}
        targets = {name: node.agent("timed") for name, node in nodes.items()}
        for title, work in {"A task in a batch of 50": batch_of(50), "A blocking task": blocking_task()}.items():
            costs = {name: partial(cpu_us, node, targets[name], work, run.seconds) for name, node in nodes.items()}
            await run.compare(title, "µs of the node's CPU", costs, higher_is_better=False)
