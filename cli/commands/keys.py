"""Manage the node's signing keys (operator)."""

from pathlib import Path

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option

command = click.Group()


@command.command()
@click.option("--revoke", is_flag=True, help="Withdraw the earlier keys now, voiding what they signed.")
@data_option
def rotate(revoke: bool, data: Path) -> None:
    """Sign with new keys from now on."""
    ask_node(data, "POST", "/signing-keys", {"revoke": revoke}, type(None))
    click.echo("Rotated. The earlier keys " + ("are withdrawn." if revoke else "stay published for 31 days."))
