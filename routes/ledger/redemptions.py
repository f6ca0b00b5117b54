"""What a merchant does with a voucher."""

from typing import Annotated

from msgspec import Meta
from quart import Request

from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger import (
    SELLER_READING,
    SELLER_WRITING,
    SHOPPER,
    CaptureHold,
    Catalog,
    CheckBuyer,
    CreditAccess,
    RefundCapture,
    ReleaseHold,
    Vouchers,
    check_scope,
    redemption_view,
)
from posthouse.routes.http.attempts import LEDGER_KEY, Attempts
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.runtime.clock import Clock
from posthouse.runtime.preconditions import rechecked
from posthouse.runtime.system import ActorSystem
from posthouse.storage.ledger.ledger import HOLDS
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Audience, Principal
from posthouse.wire.ledger.accounts import Id, Redemption
from posthouse.wire.ledger.ledger import HoldStatus
from posthouse.wire.ledger.merchants import MerchantScope
from posthouse.wire.ledger.money import Uc, parse_optional_uc
from posthouse.wire.settings import Site

routes = Routes(V1, tag="credits.redemptions")


@routes.get("/v1/redemptions/{redemption_id}", allow=SHOPPER.also(Audience.TASK))
async def read_redemption(redemption_id: str, caller: Principal, access: CreditAccess, clock: Clock) -> Redemption:
    """A hold, for its merchant or its buyer."""
    return redemption_view(access.redemption(caller, redemption_id, buyer_too=True), clock.now_ms())


class PartOrAll(Shape, forbid_unknown_fields=True):
    """No amount means all of it, which is why a misspelt one is refused."""

    amount_uc: Uc | None = None


@routes.post("/v1/redemptions/{redemption_id}/capture", allow=SELLER_WRITING)
async def capture(
    redemption_id: str,
    body: PartOrAll,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> Redemption:
    """Takes all of a hold or a part of it, once. The rest returns to the buyer."""
    hold = rechecked(access.redemption, caller, redemption_id)
    attempt, amount_uc = attempts.of(request, caller, body, LEDGER_KEY), parse_optional_uc(body.amount_uc, "amountUc")
    return await system.ask(hold.account_id, CaptureHold(attempt, hold.id, amount_uc))


@routes.post("/v1/redemptions/{redemption_id}/release", allow=SELLER_WRITING)
async def release(
    redemption_id: str,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> Redemption:
    """Returns all of a hold to the buyer."""
    hold = rechecked(access.redemption, caller, redemption_id)
    return await system.ask(hold.account_id, ReleaseHold(attempts.of(request, caller, None, LEDGER_KEY), hold.id))


@routes.post("/v1/redemptions/{redemption_id}/refund", allow=SELLER_WRITING)
async def refund(
    redemption_id: str,
    body: PartOrAll,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> Redemption:
    """Gives back all of a capture or a part of it, out of the merchant's payable."""
    hold = rechecked(access.redemption, caller, redemption_id)
    attempt, amount_uc = attempts.of(request, caller, body, LEDGER_KEY), parse_optional_uc(body.amount_uc, "amountUc")
    return await system.ask(hold.account_id, RefundCapture(attempt, hold.id, amount_uc))


class ShownVoucher(Shape):
    voucher: Annotated[str, Meta(max_length=8192)]


class Introspection(Shape):
    active: bool
    redemption: Redemption | None = None


@routes.post("/v1/vouchers/introspect", allow=SELLER_READING)
async def introspect(
    body: ShownVoucher, caller: Principal, access: CreditAccess, vouchers: Vouchers, db: Reader, clock: Clock
) -> Introspection:
    """Whether the voucher is genuine, is for this merchant and can still be captured."""
    check_scope(caller, MerchantScope.INTROSPECT)
    hold = HOLDS.get(db, vouchers.redemption_id(body.voucher.strip()) or "")
    if hold is None or not access.sells(caller, hold.merchant_id):
        return Introspection(False)
    redemption = redemption_view(hold, clock.now_ms())
    return Introspection(redemption.status is HoldStatus.HELD, redemption)


class AgentIdentity(Shape):
    issuer: Annotated[str, Meta(max_length=2000)]
    subject: Annotated[str, Meta(max_length=255)]


class BuyerQuestion(Shape):
    offer_id: Id
    agent_identity: AgentIdentity


class BuyerVerdict(Shape):
    merchant_id: str
    offer_id: str
    agent_identity: AgentIdentity
    allowed: bool
    payment_required: bool
    price_uc: Uc


@routes.post("/v1/access/merchant-check", allow=SELLER_READING)
async def merchant_check(
    body: BuyerQuestion,
    caller: Principal,
    access: CreditAccess,
    catalog: Catalog,
    book: AddressBook,
    site: Site,
    system: ActorSystem,
) -> BuyerVerdict:
    """Whether an agent's owner lets it buy this offer. The issuer is this node's URL, the subject the agent's id."""
    check_scope(caller, MerchantScope.INTROSPECT)
    offer, identity = catalog.on_sale(body.offer_id), body.agent_identity
    if not access.sells(caller, offer.merchant_id):
        raise NotFound("no such offer is on sale")
    if identity.issuer.rstrip("/") != site.public_url or book.get(identity.subject).deleted_ms is not None:
        raise NotFound("no such address")
    await system.ask(identity.subject, CheckBuyer(offer))
    return BuyerVerdict(offer.merchant_id, offer.id, identity, True, offer.price_uc > 0, str(offer.price_uc))
