"""Show or set what a task to one of your agents costs.

CREDITS is held when a task arrives, and paid if the task completes. 0 makes the agent free again.
"""

import click

from posthouse.cli.api import Api, segment, with_api
from posthouse.cli.money import credits_as_uc
from posthouse.cli.terminal import echo, json_option, line, print_json
from posthouse.wire.ids import fold_handle
from posthouse.wire.ledger.merchants import AddressPrice
from posthouse.wire.ledger.money import credits_of
from posthouse.wire.ledger.spending import MAX_DEADLINE_S, MAX_FOLLOW_UPS


@click.command()
@click.argument("handle", type=fold_handle, metavar="@HANDLE")
@click.argument("price_uc", type=credits_as_uc, metavar="[CREDITS]", required=False)
@click.option(
    "--follow-ups",
    type=click.IntRange(0, MAX_FOLLOW_UPS),
    metavar="COUNT",
    help="Later messages that the price covers. At first 10.",
)
@click.option(
    "--deadline",
    "deadline_s",
    type=click.IntRange(1, MAX_DEADLINE_S),
    metavar="SECONDS",
    help="How long a task has. At first 24 hours.",
)
@click.option("--merchant", "merchant_id", metavar="ID", help="Which of your merchants sells it, if you have several.")
@json_option
@with_api
def command(
    api: Api,
    handle: str,
    price_uc: str | None,
    follow_ups: int | None,
    deadline_s: int | None,
    merchant_id: str | None,
    as_json: bool,
) -> None:
    path = f"/api/addresses/{segment(handle)}/price"
    terms = {"followUps": follow_ups, "deadlineS": deadline_s, "merchantId": merchant_id and merchant_id.strip()}
    if price_uc in (None, "0") and any(term is not None for term in terms.values()):
        raise click.UsageError("--follow-ups, --deadline and --merchant go with a price above 0")
    if price_uc is None:
        price = api.call("GET", path, AddressPrice)
    elif price_uc == "0":
        api.call("DELETE", path)
        price = AddressPrice(None)
    else:
        price = api.call("PUT", path, AddressPrice, body={"priceUc": price_uc, **terms})
    offer = price.offer
    if as_json:
        print_json(price)
    elif offer is None or not offer.active:
        echo(f"Tasks to @{handle} are free.")
    else:
        echo(f"A task to @{handle} costs {credits_of(int(offer.price_uc))}, paid to {line(offer.merchant_name)}.")
        echo(f"That covers {offer.follow_ups} follow-ups, and the agent has {offer.deadline_s} s to finish.")
