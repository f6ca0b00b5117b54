"""Connect an agent to its address, from anywhere."""

from http.cookiejar import CookieJar, DefaultCookiePolicy
from math import inf
from typing import Any

import click
import httpx
import msgspec
import trio
from click.core import ParameterSource

from posthouse.cli import logins, parameters, process
from posthouse.cli.address_tokens import address_token, forget_address_token
from posthouse.cli.api import Api, server_option
from posthouse.cli.service_variables import base_urls
from posthouse.providers.agents.a2a_agent import A2AAgent
from posthouse.providers.agents.a2a_client import A2AClient, agent_base
from posthouse.providers.agents.backend import Backend, Renamed
from posthouse.providers.agents.command import Command
from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.web_service import WebService
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.providers.httpx_internals import PooledTransport
from posthouse.tunnel.client import Tunnel, TunnelRefused
from posthouse.tunnel.exposure import Exposure
from posthouse.wire.dispatch.tunnel import MAX_CAPACITY, Welcome

HTTP_TIMEOUT_S = 300


class Agent(msgspec.Struct):
    """The options that describe the agent."""

    to: str | None
    exec: str | None
    http: str | None
    echo: bool
    headers: list[tuple[str, str]]
    timeout: float | None
    drain: float
    max_waiting: int
    pass_token: bool
    use: list[str]
    name: str
    description: str
    capacity: int
    expose: bool
    expose_url: str | None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.to, self.exec and self.exec.strip(), self.http, self.echo))) != 1:
            raise click.UsageError("name one agent: --to URL, --exec CMD, --http URL or --echo")
        has_url = bool(self.to or self.http)
        if self.headers and not has_url:
            raise click.UsageError("--header goes with --to or --http")
        if self.expose and not (has_url or self.expose_url):
            raise click.UsageError("--expose needs a server to expose: --to, --http or --expose-url")
        if _was_typed("timeout") and not (self.exec or self.http):
            raise click.UsageError("--timeout goes with --exec or --http")
        if _was_typed("max_waiting") and not self.exec:
            raise click.UsageError("--max-waiting goes with --exec")
        if self.use and not self.exec:
            raise click.UsageError("--use goes with --exec")
        if self.pass_token and not has_url:
            raise click.UsageError("--pass-token goes with --to or --http; a command always gets its task's token")

    def worker_options(self) -> WorkerOptions:
        if self.exec:
            return WorkerOptions(self.capacity, self.timeout or inf, watches_agent=True, max_waiting=self.max_waiting)
        return WorkerOptions(self.capacity, (self.timeout or HTTP_TIMEOUT_S) if self.http else inf, self.pass_token)

    def backend(self, client: httpx.AsyncClient, server: str, model_urls: dict[str, str]) -> Backend:
        backend: Backend = Echo()
        if self.to:
            backend = A2AAgent(A2AClient(client, self.to, dict(self.headers)))
        elif self.http:
            backend = WebService(client, self.http, dict(self.headers))
        elif self.exec:
            backend = Command(self.exec, server, model_urls)
        return Renamed(backend, self.name.strip(), self.description.strip())

    def exposure(self, client: httpx.AsyncClient) -> Exposure | None:
        if (base := self.exposed_base()) is None:
            return None
        serves_agent_too = self.to is not None and httpx.URL(self.to).port == base.port
        return Exposure(
            client, base, A2AClient(client, self.to or "", dict(self.headers)) if serves_agent_too else None
        )

    def exposed_base(self) -> httpx.URL | None:
        if self.expose_url:
            return httpx.URL(self.expose_url)
        if not self.expose:
            return None
        return agent_base(self.to) if self.to else httpx.URL(self.http or "")


@click.command(context_settings={"auto_envvar_prefix": "POSTHOUSE", "show_default": True})
@server_option
@click.option("--address", metavar="HANDLE", help="One of your addresses, in place of --token. Uses the saved login.")
@click.option("--create", is_flag=True, help="Make the address if there is none.")
@click.option("--token", type=parameters.token, envvar="POSTHOUSE_TOKEN", help="The address's token.")
@click.option("--to", type=parameters.url, help="An A2A agent: its base URL, or its card's.")
@click.option("--exec", metavar="CMD", help="A shell command: the text is on stdin, and stdout is the reply.")
@click.option("--http", type=parameters.url, help="A URL that gets each message as a JSON POST.")
@click.option("--echo", is_flag=True, help="Answer each message with its own parts.")
@click.option("--header", "headers", multiple=True, type=parameters.header, help="'Name: value' for the agent.")
@click.option(
    "--timeout", type=parameters.duration, help="For one turn of --exec, or of --http, which has 5m by default."
)
@click.option("--drain", default="30s", type=parameters.duration, help="How long turns may finish after SIGTERM.")
@click.option("--pass-token", is_flag=True, help="Send --to or --http each task's token, in Posthouse-Token.")
@click.option("--use", multiple=True, metavar="SERVICE", help="Point the command's model client at this service.")
@click.option("--name", default="", help="The name on the agent's card.")
@click.option("--description", default="", help="The description on the agent's card.")
@click.option("--capacity", default=4, type=click.IntRange(1, MAX_CAPACITY), help="Tasks to work on at once.")
@click.option(
    "--max-waiting",
    default=64,
    type=click.IntRange(1),
    help="Commands that may wait on tasks that they delegated, at each depth.",
)
@click.option("--expose", is_flag=True, help="Let anyone reach the agent's own URLs, under /t/HANDLE/.")
@click.option("--expose-url", type=parameters.url, help="Expose what lies under this URL instead.")
def command(server: str | None, address: str | None, create: bool, token: str | None, **options: Any) -> None:
    agent = Agent(**options)
    if create and not address:
        raise click.UsageError("--create goes with --address")
    if address and _was_typed("token"):
        raise click.UsageError("give --address or --token, not both")
    if address:
        api_key = token if token and token.startswith("lgk_") else None
        server, token = address_token(server, address, create, api_key)
    server = server or logins.load().server
    if not (server and token):
        raise click.UsageError("give --server and --token, or run `posthouse login` and give --address")
    process.prepare()
    model_urls = base_urls(Api.connect(server, token), agent.use) if agent.use else {}
    try:
        trio.run(_connect, server, token, agent, model_urls)
    except* TunnelRefused as refusals:
        reason = str(refusals.exceptions[0])
        if address:
            # Whoever revoked the token meant this tunnel to stop, so it takes a person to make another.
            forget_address_token(server, token)
            reason += "; run this again to get a new token"
        raise click.ClickException(reason) from None


def _was_typed(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.COMMANDLINE


async def _connect(server: str, token: str, agent: Agent, model_urls: dict[str, str]) -> None:
    exposed = agent.exposed_base()

    def announce(welcome: Welcome) -> None:
        click.echo(f"@{welcome.handle} is online at {welcome.url}")
        if exposed is not None:
            public = f"{server.rstrip('/')}/t/{welcome.handle}/"
            click.echo(f"Anyone can reach {exposed.netloc.decode()}{exposed.path} at {public}, with no token")

    timeout = httpx.Timeout(None, connect=10)  # The node decides how long a task may take.
    transport = PooledTransport(httpx.create_ssl_context(trust_env=False))
    # A cookie that one sender's task earned must not go with another's.
    no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    async with httpx.AsyncClient(timeout=timeout, transport=transport, cookies=no_cookies, trust_env=False) as client:
        backend, exposure = agent.backend(client, server, model_urls), agent.exposure(client)
        await run_tunnel(Tunnel(server, token, backend, agent.worker_options(), announce, exposure), agent.drain)


async def run_tunnel(tunnel: Tunnel, drain_s: float) -> None:
    async def stop_when_interrupted() -> None:
        await process.interrupted()
        tunnel.stop(drain_s)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(stop_when_interrupted)
        await tunnel.run()
        nursery.cancel_scope.cancel()
