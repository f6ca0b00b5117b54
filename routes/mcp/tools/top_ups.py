"""Asking the account's owner for credit."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from posthouse.routes.ledger import payments
from posthouse.routes.mcp.operations import InternalClient
from posthouse.routes.mcp.toolbox import READS, SPENDS, Arguments, Key, tool
from posthouse.routes.mcp.tools.tasks import as_raw
from posthouse.wire.ledger.accounts import Id
from posthouse.wire.ledger.payments import MAX_REASON_LENGTH, Cents, NewTopUp, Retain, TopUpView


class CreditPurchase(Arguments):
    operation: Literal["voucher", "service"]
    request: Annotated[
        dict[str, Any], Meta(description="`{offerId, maxAmountUc, quantity?}`, or `{service, action, input}`.")
    ]


class TopUpRequest(Arguments):
    amount_cents: Cents
    idempotency_key: Key
    reason: Annotated[str, Meta(max_length=MAX_REASON_LENGTH, description="Shown to the owner.")] = ""
    retain: Annotated[CreditPurchase | None, Meta(description="What to buy, once, when the credit has arrived.")] = None


@tool(over=payments.request_top_up, hints=SPENDS)
async def request_top_up(arguments: TopUpRequest, client: InternalClient) -> TopUpView:
    """Asks your account's owner to buy it credit with real money. The credit arrives only when `status` is `paid`."""
    retain = Retain(arguments.retain.operation, as_raw(arguments.retain.request)) if arguments.retain else None
    top_up = NewTopUp(arguments.amount_cents, arguments.reason, retain)
    return await client.call(payments.request_top_up, top_up, key=arguments.idempotency_key)


class WhichTopUp(Arguments):
    top_up_id: Id


@tool(over=payments.read_top_up, hints=READS)
async def get_top_up(arguments: WhichTopUp, client: InternalClient) -> TopUpView:
    """Gives a top-up's status, and the outcome of what was retained with it."""
    return await client.call(payments.read_top_up, top_up_id=arguments.top_up_id)
