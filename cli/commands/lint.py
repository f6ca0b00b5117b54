"""Grade an agent's card against A2A 1.0.

URL is the card's own, or the base under which it lies. Exits with 1 if the card is non-conformant.
"""

import click
import httpx
import trio

from posthouse.cli import parameters
from posthouse.cli.terminal import echo, json_option, line, print_json
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import AgentFailed, NotReached
from posthouse.wire.a2a.lint import Grade, lint

TIMEOUT_S = 30


@click.command()
@click.argument("url", type=parameters.url)
@click.option("--header", "headers", multiple=True, type=parameters.header, help="'Name: value' for the agent.")
@json_option
def command(url: str, headers: list[tuple[str, str]], as_json: bool) -> None:
    report = lint(trio.run(_fetch, url, dict(headers)))
    if as_json:
        print_json(report)
    else:
        for finding in report.findings:
            echo(line(f"{finding.severity}: {finding.path} {finding.message}"))
        echo(report.grade)
    if report.grade is Grade.NON_CONFORMANT:
        raise click.exceptions.Exit(1)


async def _fetch(url: str, headers: dict[str, str]) -> bytes:
    with trio.move_on_after(TIMEOUT_S):
        try:
            async with httpx.AsyncClient(timeout=None, trust_env=False) as http:
                _, body = await A2AClient(http, url, headers).fetch_card()
        except (AgentFailed, NotReached) as error:
            raise click.ClickException(line(str(error))) from None
        return body
    raise click.ClickException(f"The agent sent no card within {TIMEOUT_S} s.")
