"""Add the models and APIs that agents may call (operator)."""

from pathlib import Path
from types import NoneType
from urllib.parse import quote, urlencode

import click

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.cli.terminal import ago, echo, json_option, print_json, print_table
from posthouse.wire.gateway import (
    GatewayCallList,
    GatewayCallView,
    GatewayServiceList,
    GatewayServiceView,
    NewGatewayService,
    ServiceFormat,
)
from posthouse.wire.ledger.money import in_dollars

command = click.Group()


@command.command()
@click.argument("name")
@click.option(
    "--format",
    "service_format",
    required=True,
    type=click.Choice(ServiceFormat, case_sensitive=False),
    help="The API that it speaks.",
)
@click.option("--url", required=True, help="The base URL that the provider's own client would use.")
@click.option(
    "--key-stdin", is_flag=True, help="Read the provider's key from standard input. Without it, none is sent."
)
@click.option("--key-header", default="", metavar="NAME", help="The header for the key, if not the format's usual one.")
@click.option(
    "--price",
    "prices",
    multiple=True,
    metavar="MODEL=IN,OUT",
    help="Dollars for a million input and output tokens. For http, dollars a call: 'GET /search=0.005'. Repeatable.",
)
@data_option
def add(
    name: str,
    service_format: ServiceFormat,
    url: str,
    key_stdin: bool,
    key_header: str,
    prices: tuple[str, ...],
    data: Path,
) -> None:
    """Add a service, which agents then reach at /s/NAME. One of the same name is replaced."""
    service = NewGatewayService(name, service_format, url, _read_key() if key_stdin else "", key_header, list(prices))
    added = ask_node(data, "POST", "/services", service, GatewayServiceView)
    echo(f"Added {added.name}. Agents reach it at /s/{added.name}.")


def _read_key() -> str:
    with click.open_file("-", encoding="utf-8-sig") as stdin:
        key: str = click.prompt("Key", hide_input=True, err=True) if stdin.isatty() else stdin.read().strip()
    if not key:
        raise click.ClickException("standard input held no key")
    return key


@command.command("list")
@json_option
@data_option
def list_services(as_json: bool, data: Path) -> None:
    """List the added services. A key is never shown."""
    listed = ask_node(data, "GET", "/services", None, GatewayServiceList)
    if as_json:
        print_json(listed)
    elif not listed.services:
        echo("No service has been added.", err=True)
    else:
        rows = [
            (each.name, each.format, each.url, "set" if each.has_key else "none", "; ".join(each.prices) or "bundled")
            for each in listed.services
        ]
        print_table(("NAME", "FORMAT", "URL", "KEY", "PRICES"), rows)


@command.command()
@click.argument("name")
@data_option
def remove(name: str, data: Path) -> None:
    """Forget a service and its key."""
    ask_node(data, "POST", "/services/removals", {"name": name}, NoneType)
    echo(f"Removed {name}.")


@command.command()
@click.option("--estimated", is_flag=True, help="Only those whose cost the provider did not report.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, help="The most to list.")
@json_option
@data_option
def calls(estimated: bool, limit: int, as_json: bool, data: Path) -> None:
    """List the latest calls of all accounts."""
    query = urlencode({"estimated": str(estimated).lower(), "limit": limit})
    listed = ask_node(data, "GET", f"/service-calls?{query}", None, GatewayCallList)
    if as_json:
        print_json(listed)
        return
    rows = [
        (call.id, ago(call.created_at), call.service, call.model, call.input_tokens, call.output_tokens, _cost(call))
        for call in listed.calls
    ]
    print_table(("ID", "WHEN", "SERVICE", "MODEL", "IN", "OUT", "COST"), rows)


def _cost(call: GatewayCallView) -> str:
    if call.duration_ms is None:
        return "under way"
    return in_dollars(int(call.cost_uc)) + " estimated" * call.estimated + " refunded" * (call.refunded_uc != "0")


@command.command()
@click.argument("call_id")
@data_option
def refund(call_id: str, data: Path) -> None:
    """Give an account back all that one call was charged."""
    call = ask_node(data, "POST", f"/service-calls/{quote(call_id, safe='')}/refund", None, GatewayCallView)
    echo(f"Refunded {in_dollars(int(call.refunded_uc))}.")
