"""Suspend an agent's address, or lift its suspension (operator)."""

from pathlib import Path
from types import NoneType

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.cli.terminal import echo
from posthouse.wire.ids import fold_handle
from posthouse.wire.operator.commands import Suspension


@click.command()
@click.argument("handle")
@click.option("--lift", is_flag=True, help="End the suspension.")
@data_option
def command(handle: str, lift: bool, data: Path) -> None:
    ask_node(data, "POST", "/addresses/suspension", Suspension(handle, not lift), NoneType)
    echo(f"@{fold_handle(handle)} is {'not ' if lift else ''}suspended.")
