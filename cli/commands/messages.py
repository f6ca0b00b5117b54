"""List or retry the durable messages that were set aside because they kept crashing (operator)."""

from pathlib import Path

import click
import msgspec

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.storage.letters import SetAsideLetter

command = click.Group()


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@data_option
def list_messages(as_json: bool, data: Path) -> None:
    """Show each message, its receiver and its crash."""
    letters = ask_node(data, "GET", "/set-aside", None, list[SetAsideLetter])
    lines = [f"{letter.id}: {letter.name} to {letter.kind} {letter.key}: {letter.reason!r}" for letter in letters]
    click.echo(msgspec.json.encode(letters) if as_json else "\n".join(lines) or "Nothing is set aside.")


@command.command()
@click.argument("message_id", type=click.IntRange(0, 2**62))
@data_option
def retry(message_id: int, data: Path) -> None:
    """Give a message to its receiver again."""
    ask_node(data, "POST", "/set-aside/retry", {"letter_id": message_id}, type(None))
    click.echo("The message is back in its receiver's mail.")
