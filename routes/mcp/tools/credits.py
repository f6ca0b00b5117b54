"""The caller's own account, and buying from merchants."""

from typing import Annotated

from msgspec import Meta

from posthouse.routes.ledger import agent, offers
from posthouse.routes.ledger.history import NewestFirst, PostingPage
from posthouse.routes.mcp.operations import InternalClient
from posthouse.routes.mcp.toolbox import READS, SPENDS, WRITES, Key, NoArguments, tool
from posthouse.wire.ledger.accounts import Balance, QuoteView


@tool(over=agent.read_balance, hints=READS, trusted=True)
async def get_balance(arguments: NoArguments, client: InternalClient) -> Balance:
    """Gives your account's available and held credit, and the caps that its owner has set."""
    return await client.call(agent.read_balance)


class HistoryPaging(NewestFirst, forbid_unknown_fields=True):
    # The API takes it in a query, where the string that a page ends with is read as a number.
    cursor: Annotated[str, Meta(pattern=r"^[1-9][0-9]{0,17}$")] | None = None  # type: ignore[assignment]


@tool(over=agent.read_history, hints=READS, trusted=True)
async def get_history(arguments: HistoryPaging, client: InternalClient) -> PostingPage:
    """Lists your account's postings, newest first."""
    paging = NewestFirst(arguments.limit, int(arguments.cursor) if arguments.cursor else None)
    history = await client.call(agent.read_history, paging)
    assert isinstance(history, PostingPage)
    return history


class OfferSearch(offers.CatalogQuery, forbid_unknown_fields=True):
    pass


@tool(over=offers.read_catalog, hints=READS)
async def list_offers(arguments: OfferSearch, client: InternalClient) -> offers.OfferPage:
    """Lists the catalog: what verified merchants sell, and at what price."""
    return await client.call(offers.read_catalog, arguments)


class QuoteRequest(agent.NewQuote, forbid_unknown_fields=True):
    pass


@tool(over=agent.create_quote, hints=WRITES, trusted=True)
async def create_quote(arguments: QuoteRequest, client: InternalClient) -> QuoteView:
    """Fixes an offer's price for a few minutes. It spends nothing."""
    return await client.call(agent.create_quote, arguments)


class VoucherRequest(agent.NewVoucher, kw_only=True, forbid_unknown_fields=True):
    idempotency_key: Key


@tool(over=agent.create_voucher, hints=SPENDS, trusted=True)
async def create_voucher(arguments: VoucherRequest, client: InternalClient) -> agent.IssuedVoucher:
    """Holds credit for a purchase, and gives a voucher to pay the merchant with.

    Give either `quoteId`, or `offerId` with `maxAmountUc`.
    """
    return await client.call(agent.create_voucher, arguments, key=arguments.idempotency_key)
