"""Grant and revoke credit (operator)."""

from pathlib import Path
from urllib.parse import urlencode

import click

from posthouse.cli.money import credits_as_uc, print_balance
from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.wire.ledger.accounts import Balance, CreditsRequest

command = click.Group()

_amount = click.argument("amount_uc", metavar="CREDITS", type=credits_as_uc)
_key = click.option("--key", help="Makes a retry safe: with the same key, this happens only once.")


@command.command()
@click.argument("handle")
@_amount
@_key
@data_option
def grant(handle: str, amount_uc: str, key: str | None, data: Path) -> None:
    """Add granted credit to an address's account."""
    print_balance(ask_node(data, "POST", "/credits/grant", CreditsRequest(handle, amount_uc, key), Balance))


@command.command()
@click.argument("handle")
@_amount
@_key
@data_option
def revoke(handle: str, amount_uc: str, key: str | None, data: Path) -> None:
    """Take back granted credit that is neither spent nor held."""
    print_balance(ask_node(data, "POST", "/credits/revoke", CreditsRequest(handle, amount_uc, key), Balance))


@command.command()
@click.argument("handle")
@_amount
@data_option
def allowance(handle: str, amount_uc: str, data: Path) -> None:
    """Top granted credit up to CREDITS, now and at the start of each UTC month. 0 stops that."""
    print_balance(ask_node(data, "POST", "/credits/allowance", CreditsRequest(handle, amount_uc), Balance))


@command.command()
@click.argument("handle")
@data_option
def show(handle: str, data: Path) -> None:
    """Show any address's balance."""
    print_balance(ask_node(data, "GET", f"/credits?{urlencode({'handle': handle})}", None, Balance))
