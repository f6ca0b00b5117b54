"""Manage people (operator)."""

from pathlib import Path

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.wire.operator import AddedPerson, PersonRequest

command = click.Group()


@command.command()
@click.option("--email", required=True)
@click.option("--handle", required=True, help="The person's address, and the name of their workspace.")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input instead of asking.")
@click.option("--operator", is_flag=True, help="Make them an operator. The first person always is.")
@data_option
def add(email: str, handle: str, password_stdin: bool, operator: bool, data: Path) -> None:
    """Add a verified person who owns a new workspace."""
    if password_stdin:
        password = click.open_file("-", encoding="utf-8-sig").readline().rstrip("\r\n")
    else:
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    request = PersonRequest(email, handle, password, operator)
    added = ask_node(data, "POST", "/people", request, AddedPerson, create=True)
    click.echo(f"Added {added.email} as @{added.handle}{', an operator' if added.operator else ''}.")
