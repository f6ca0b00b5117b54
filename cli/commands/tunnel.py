"""Connect an agent to its address, from anywhere."""

import click
import httpx
import trio

from posthouse.cli import parameters, process
from posthouse.providers.agents.a2a_agent import A2AAgent
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import Backend
from posthouse.providers.agents.echo import Echo
from posthouse.tunnel.client import Tunnel, TunnelRefused
from posthouse.wire.tunnel import MAX_CAPACITY, Welcome


@click.command(context_settings={"auto_envvar_prefix": "POSTHOUSE", "show_default": True})
@click.option("--server", required=True, type=parameters.url, envvar="POSTHOUSE_SERVER", help="The node's URL.")
@click.option("--token", required=True, type=parameters.token, envvar="POSTHOUSE_TOKEN", help="The address's token.")
@click.option("--to", type=parameters.url, help="An A2A agent: its base URL, or its card's.")
@click.option("--echo", is_flag=True, help="Answer each message with its own parts.")
@click.option("--header", "headers", multiple=True, type=parameters.header, help="'Name: value' for the agent.")
@click.option("--capacity", default=4, type=click.IntRange(1, MAX_CAPACITY), help="Tasks to work on at once.")
def command(server: str, token: str, to: str | None, echo: bool, headers: list[tuple[str, str]], capacity: int) -> None:
    if bool(to) == echo:
        raise click.UsageError("name one agent: --to URL or --echo")
    process.prepare()

    async def run() -> None:
        # The node decides how long a task may take, and how many run at once.
        timeout, limits = httpx.Timeout(None, connect=10), httpx.Limits(max_connections=None, keepalive_expiry=2)
        async with httpx.AsyncClient(timeout=timeout, limits=limits, trust_env=False) as http:
            backend: Backend = A2AAgent(A2AClient(http, to, dict(headers))) if to else Echo()
            await run_tunnel(Tunnel(server, token, backend, capacity, _announce))

    try:
        trio.run(run)
    except* TunnelRefused as refusals:
        raise click.ClickException(str(refusals.exceptions[0])) from None


def _announce(welcome: Welcome) -> None:
    click.echo(f"@{welcome.handle} is online at {welcome.url}")


async def run_tunnel(tunnel: Tunnel) -> None:
    async def stop_when_interrupted() -> None:
        await process.interrupted()
        tunnel.stop()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(stop_when_interrupted)
        await tunnel.run()
        nursery.cancel_scope.cancel()
