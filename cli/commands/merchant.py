"""Verify, suspend and settle with merchants (operator)."""

from pathlib import Path
from typing import Literal

import click

from posthouse.cli.api import segment
from posthouse.cli.money import credits_as_uc, shown
from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.cli.terminal import json_option, print_json, print_table
from posthouse.wire.ledger.merchants import (
    MerchantList,
    MerchantView,
    SettlementRequest,
    SuspensionRequest,
    TransferRequest,
)

command = click.Group()


@command.command("list")
@json_option
@data_option
def list_merchants(as_json: bool, data: Path) -> None:
    """Show every merchant, and what it is owed."""
    listed = ask_node(data, "GET", "/merchants", None, MerchantList)
    if as_json:
        print_json(listed)
    else:
        _print(listed.merchants)


@command.command()
@click.argument("merchant_id")
@data_option
def verify(merchant_id: str, data: Path) -> None:
    """Vouch for a merchant's domain, in place of DNS."""
    _change(data, merchant_id, "verify", None)


@command.command()
@click.argument("merchant_id")
@data_option
def suspend(merchant_id: str, data: Path) -> None:
    """Stop a merchant's sales and captures. It can still release and refund."""
    _change(data, merchant_id, "suspension", SuspensionRequest(True))


@command.command()
@click.argument("merchant_id")
@data_option
def resume(merchant_id: str, data: Path) -> None:
    """End a suspension."""
    _change(data, merchant_id, "suspension", SuspensionRequest(False))


@command.command()
@click.argument("merchant_id")
@click.argument("handle")
@data_option
def transfer(merchant_id: str, handle: str, data: Path) -> None:
    """Make the person at HANDLE the merchant's owner."""
    _change(data, merchant_id, "owner", TransferRequest(handle))


@command.command()
@click.argument("merchant_id")
@click.argument("amount_uc", metavar="CREDITS", type=credits_as_uc)
@click.option("--reference", required=True, help="The payment's id, such as a bank's. It is recorded only once.")
@click.option(
    "--credit",
    type=click.Choice(["paid", "granted"]),
    default="paid",
    show_default=True,
    help="Which part of the payable was settled.",
)
@data_option
def settle(merchant_id: str, amount_uc: str, reference: str, credit: Literal["paid", "granted"], data: Path) -> None:
    """Record a payment that you made to the merchant elsewhere. The node pays nobody."""
    _change(data, merchant_id, "settlements", SettlementRequest(amount_uc, credit, reference.strip()))


def _change(data: Path, merchant_id: str, action: str, body: object) -> None:
    _print([ask_node(data, "POST", f"/merchants/{segment(merchant_id)}/{action}", body, MerchantView)])


def _print(merchants: list[MerchantView]) -> None:
    print_table(
        ["ID", "NAME", "DOMAIN", "STATUS", "OWED, PAID", "OWED, GRANTED"],
        [(m.id, m.name, m.domain, m.status, shown(m.payable.paid_uc), shown(m.payable.granted_uc)) for m in merchants],
    )
