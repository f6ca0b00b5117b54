"""Pause or resume all webhooks, pushes and notifications (operator)."""

from pathlib import Path

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option


@click.command()
@click.argument("action", type=click.Choice(["pause", "resume"], case_sensitive=False))
@data_option
def command(action: str, data: Path) -> None:
    ask_node(data, "PUT", "/deliveries", {"paused": action == "pause"}, type(None))
    click.echo("Deliveries are paused, and wait on disk." if action == "pause" else "Deliveries go out.")
