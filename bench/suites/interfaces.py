"""What a task costs through each interface and each tunnel back end, and what the pages and commands cost."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import trio

from bench.a2a_work import blocking_task
from bench.counterparts import WebService, while_pulling
from bench.interface_work import command, mcp_task, page, rest_task, v03_task
from bench.load import Target, Work, median_ms, rate
from bench.processes import LOAD_CORE
from bench.report import Run
from bench.servers import Node, python_sdk

CONNECTIONS = 32
SMALL, LARGE = 100, 1_000_000
SIZES = {"100 B": SMALL, "1 MB": LARGE}


class Way(NamedTuple):
    target: Target
    work_of_size: Callable[[int], Work]
    # The owner API of an address that has no tunnel.
    pulled_at: Target | None = None

    def timed(self, timer: Callable[..., Awaitable[float]], size: int, *load: float) -> Callable[[], Awaitable[float]]:
        measure = partial(timer, self.target, self.work_of_size(size), *load)
        return partial(while_pulling, self.pulled_at, measure) if self.pulled_at else measure


async def compare_ways(run: Run, title: str, ways: dict[str, Way]) -> None:
    for way in ways.values():
        await way.timed(median_ms, SMALL, run.seconds / 20)()  # Warms up, and waits for the tunnel.
    for label, size in SIZES.items():
        times = {name: way.timed(median_ms, size, run.seconds / 10) for name, way in ways.items()}
        await run.compare(f"One task of {label}, {title}", "median ms", times, higher_is_better=False)
    rates = {name: way.timed(rate, SMALL, CONNECTIONS, run.seconds / 4) for name, way in ways.items()}
    await run.compare(f"Tasks of 100 B, {title}, {CONNECTIONS} connections", "a second", rates, higher_is_better=True)


async def compare_pages(run: Run, at: Target) -> None:
    pages = {"/app": page("/app", "/app/static/"), "An address's page": page("/a/echo", "@echo")}
    times = {name: partial(median_ms, at, work, run.seconds / 20) for name, work in pages.items()}
    await run.compare("One page, without its files", "median ms", times, higher_is_better=False)
    rates = {name: partial(rate, at, work, CONNECTIONS, run.seconds / 8) for name, work in pages.items()}
    await run.compare(f"Pages, {CONNECTIONS} connections", "a second", rates, higher_is_better=True)


async def compare_commands(run: Run, node: Node, at: Target) -> None:
    commands = {"--help": command(node, "--help", printing="Usage:")}
    for label, size in SIZES.items():
        text = "x" * size
        commands[f"send --wait, {label}"] = command(node, "send", "@echo", "--wait", stdin=text, printing=text)
    commands["runs"] = command(node, "runs", printing="@echo")
    times = {name: partial(median_ms, at, work, run.seconds / 8) for name, work in commands.items()}
    await run.compare("One command", "median ms", times, higher_is_better=False)


async def measure(run: Run) -> None:
    async with trio.open_nursery() as nursery:
        await (service := WebService()).start(nursery)
        with ExitStack() as stack:
            node = Node(stack, run.folder(), "--allow-private", "127.0.0.1/32")
            sdk_agent = stack.enter_context(python_sdk(None, LOAD_CORE))
            echo = node.agent("echo", "--echo")
            owner_api = Target(node.port, "/a/pulled/owner", node.add_address("pulled"))
            interfaces = {
                "JSON-RPC": Way(echo, blocking_task),
                "REST": Way(echo, partial(rest_task, "echo")),
                "JSON-RPC, A2A 0.3": Way(echo._replace(version="0.3"), v03_task),
                "MCP, which cuts long output": Way(echo, partial(mcp_task, "echo")),
                "Result by push": Way(echo, service.pushed_task),
            }
            agents = {
                "--echo": Way(echo, blocking_task),
                "--to an SDK agent": Way(
                    node.agent("sdk", "--to", f"http://127.0.0.1:{sdk_agent.port}"), blocking_task
                ),
                "--http to Quart": Way(node.agent("web", "--http", f"{service.url}/agent"), blocking_task),
                "--exec cat": Way(node.agent("script", "--exec", "cat"), blocking_task),
                "The pull inbox": Way(echo._replace(path="/a/pulled/rpc"), blocking_task, owner_api),
            }
            # Back ends go first, so that no tunnel is still starting while anything is timed.
            await compare_ways(run, "by back end", agents)
            await compare_ways(run, "by interface", interfaces)
            await compare_pages(run, echo)
            await compare_commands(run, node, echo)
        nursery.cancel_scope.cancel()
