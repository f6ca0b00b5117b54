"""An agent's own account, and its purchases."""

from typing import Annotated

from msgspec import Meta
from quart import Request, Response

from posthouse.actors.ledger import (
    ACCOUNT_HOLDER,
    SPENDER,
    BuyOffer,
    BuyQuoted,
    CreditAccess,
    GetBalance,
    Purchases,
    QuoteOffer,
    RegisterAgent,
    Vouchers,
)
from posthouse.routes.http.attempts import LEDGER_KEY, OPTIONAL_KEY, Attempts
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.routes.ledger.history import HISTORY_REPLY, HistoryQuery, PostingPage, postings
from posthouse.runtime.system import ActorSystem
from posthouse.storage.ledger import ledger
from posthouse.storage.reader import Reader
from posthouse.wire.a2a.metadata import TASK_HEADER
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.principals import Audience, Principal
from posthouse.wire.ledger.accounts import AccountIdentity, Balance, Id, QuoteView, VoucherStatus
from posthouse.wire.ledger.money import MAX_UC, Uc, parse_optional_uc

routes = Routes(V1, tag="credits.agent")

Quantity = Annotated[int, Meta(ge=1, le=MAX_UC)]


@routes.get("/v1/me", allow=ACCOUNT_HOLDER.also(Audience.TASK))
async def read_identity(caller: Principal, access: CreditAccess) -> AccountIdentity:
    """Whose account this credential spends from: an agent's, or a person's own."""
    address = access.own_account(caller)
    return AccountIdentity(address.id, address.handle, address.owner_id)


@routes.get("/v1/balance", allow=ACCOUNT_HOLDER.also(Audience.TASK))
async def read_balance(caller: Principal, access: CreditAccess, system: ActorSystem) -> Balance:
    """What is available, by kind of credit, what is held, and the owner's caps."""
    return await system.ask(access.own_account(caller).id, GetBalance())


@routes.get("/v1/history", allow=ACCOUNT_HOLDER, reply=HISTORY_REPLY)
async def read_history(
    query: HistoryQuery, caller: Principal, access: CreditAccess, db: Reader
) -> PostingPage | Response:
    """The account's postings, newest first. `format=csv` gives all of them."""
    return await postings(db, ledger.history, access.own_account(caller).id, query)


@routes.post("/v1/agents/register", allow=SPENDER)
async def register_agent(
    request: Request, caller: Principal, access: CreditAccess, attempts: Attempts, system: ActorSystem
) -> AccountIdentity:
    """Claims the owner's welcome credits for this account, unless one of theirs already has."""
    attempt = attempts.of(request, caller, None, OPTIONAL_KEY)
    address = access.own_account(caller)
    return await system.ask(address.owner_id, RegisterAgent(attempt, address))


class NewQuote(Shape):
    offer_id: Id
    quantity: Quantity = 1


@routes.post("/v1/quotes", allow=SPENDER.also(Audience.TASK), status=201)
async def create_quote(
    body: NewQuote, request: Request, caller: Principal, access: CreditAccess, attempts: Attempts, system: ActorSystem
) -> QuoteView:
    """Fixes a price for one purchase. It holds nothing."""
    attempt = attempts.of(request, caller, body, OPTIONAL_KEY)
    return await system.ask(access.own_account(caller).id, QuoteOffer(attempt, body.offer_id, body.quantity))


class NewVoucher(Shape):
    quote_id: Id | None = None
    offer_id: Id | None = None
    quantity: Quantity | None = None
    max_amount_uc: Uc | None = None


class IssuedVoucher(Shape):
    voucher: str
    redemption_id: str
    amount_uc: Uc
    expires_at: str


@routes.post("/v1/vouchers", allow=SPENDER.also(Audience.TASK), status=201)
async def create_voucher(
    body: NewVoucher,
    request: Request,
    caller: Principal,
    attempts: Attempts,
    purchases: Purchases,
    vouchers: Vouchers,
) -> IssuedVoucher:
    """Holds a quote's amount, or an offer's price if it is at most `maxAmountUc`, and signs a voucher for it.

    With `Lagrange-Task` it counts against that run's budgets. One that needs approval is put to the owner and answers
    403 `APPROVAL_REQUIRED`; the same request with the same key gets the voucher once they have approved.
    """
    attempt = attempts.of(request, caller, body, LEDGER_KEY)
    max_amount_uc = parse_optional_uc(body.max_amount_uc, "maxAmountUc")
    message: BuyQuoted | BuyOffer
    if body.quote_id is not None and body.offer_id is None and body.quantity is None:
        message = BuyQuoted(attempt, body.quote_id, max_amount_uc, may_wait=True)
    elif body.quote_id is None and body.offer_id is not None and max_amount_uc is not None:
        message = BuyOffer(attempt, body.offer_id, body.quantity or 1, max_amount_uc, may_wait=True)
    else:
        raise Invalid("give either quoteId, or offerId with maxAmountUc and perhaps quantity")
    terms = await purchases.buy(caller, request.headers.get(TASK_HEADER, ""), message)
    expires_at = timestamp(terms.expires_s * 1000)
    return IssuedVoucher(vouchers.sign(terms), terms.redemption_id, str(terms.amount_uc), expires_at)


@routes.get("/v1/vouchers/{redemption_id}", allow=SPENDER.also(Audience.TASK))
async def read_voucher(redemption_id: str, caller: Principal, purchases: Purchases) -> VoucherStatus:
    """Whether one of the account's purchases still waits for its owner, and its voucher while that can be used."""
    return purchases.status(caller, redemption_id)
