"""Print a running node's actor and commit counters as JSON (operator)."""

from pathlib import Path

import click
import msgspec

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option


@click.command()
@data_option
def command(data: Path) -> None:
    click.echo(msgspec.json.format(bytes(ask_node(data, "GET", "/statistics", None, msgspec.Raw))))
