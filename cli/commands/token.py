"""Print a new API key for a person (operator)."""

from pathlib import Path

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.wire.operator.commands import KeyRequest, NewKey


@click.command()
@click.option("--api-key", is_flag=True, expose_value=False, help="The kind of token to make, and the default.")
@click.option("--email", required=True, help="Whom the key acts as.")
@click.option("--workspace", default="", help="Where the key acts; by default the person's oldest workspace.")
@data_option
def command(email: str, workspace: str, data: Path) -> None:
    click.echo(ask_node(data, "POST", "/keys", KeyRequest(email, workspace), NewKey).key)
