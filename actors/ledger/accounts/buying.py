"""An agent buys from a merchant: a quote, then the hold behind a voucher."""

import msgspec

from posthouse.actors.idempotency import RequestAttempt, idempotent, idempotent_for_a_month
from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.holds import check_policy, place_hold
from posthouse.actors.ledger.accounts.orders import find_order, order_with_approval
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.ledger.ledger import QUOTES, Hold, Quote
from posthouse.storage.ledger.merchants import Offer
from posthouse.wire.codec import timestamp
from posthouse.wire.errors import Conflict, Gone, NotFound
from posthouse.wire.ledger.accounts import QuoteView
from posthouse.wire.ledger.ledger import ApprovalRequired, CapExceeded, Frozen, PriceAboveMaximum
from posthouse.wire.ledger.money import bounded
from posthouse.wire.ledger.spending import BudgetReservation, Purchase, ordered_id


class QuoteOffer(ActorMessage[QuoteView]):
    attempt: RequestAttempt
    offer_id: str
    quantity: int


@handler
@idempotent_for_a_month
def quote_offer(account: Account, message: QuoteOffer, change: Change) -> QuoteView:
    offer = account.catalog.for_voucher(message.offer_id)
    expires_ms = change.now_ms + account.settings.quote_lifetime_s * 1000
    quote = Quote(ordered_id("quo", change.now_ms), account.key, offer.id, _cost(offer, message.quantity), expires_ms)
    change.write(QUOTES.insert(quote))
    return QuoteView(
        quote.id, offer.id, offer.merchant_id, message.quantity, str(quote.amount_uc), timestamp(expires_ms)
    )


class VoucherTerms(msgspec.Struct, array_like=True):
    """What a voucher says. It is signed at the edge, so that no record holds the voucher itself."""

    redemption_id: str
    agent_id: str
    merchant_id: str
    offer_id: str
    amount_uc: int
    issued_s: int
    expires_s: int

    @classmethod
    def of(cls, hold: Hold) -> "VoucherTerms":
        assert hold.merchant_id is not None
        assert hold.offer_id is not None
        assert hold.expires_ms is not None
        times_s = (hold.created_ms // 1000, hold.expires_ms // 1000)
        return cls(hold.id, hold.account_id, hold.merchant_id, hold.offer_id, hold.amount.total, *times_s)

    @property
    def is_issued(self) -> bool:
        """Otherwise the purchase was put to the owner, and its order says what came of that."""
        return self.issued_s > 0


class BuyQuoted(ActorMessage[VoucherTerms]):
    attempt: RequestAttempt
    quote_id: str
    max_amount_uc: int | None
    budget: BudgetReservation = BudgetReservation()
    may_wait: bool = False


@handler
@idempotent
def buy_quoted(account: Account, message: BuyQuoted, change: Change) -> VoucherTerms:
    quote = QUOTES.get(account.db, message.quote_id)
    if quote is None or quote.account_id != account.key:
        raise NotFound("no such quote")
    hold_id = "red" + quote.id.removeprefix("quo")  # So a quote can buy only once.
    if account.find_hold(hold_id) or find_order(account, hold_id):
        raise Conflict(f"this quote has already bought {hold_id}")
    if quote.expires_ms <= change.now_ms:
        raise Gone("this quote has expired; ask for a new one")
    offer = account.catalog.on_sale(quote.offer_id)
    return _buy(account, hold_id, offer, quote.amount_uc, message, change)


class BuyOffer(ActorMessage[VoucherTerms]):
    attempt: RequestAttempt
    offer_id: str
    quantity: int
    max_amount_uc: int
    budget: BudgetReservation = BudgetReservation()
    # Whether a purchase that needs approval is put to the owner, or refused.
    may_wait: bool = False


@handler
@idempotent
def buy_offer(account: Account, message: BuyOffer, change: Change) -> VoucherTerms:
    offer, hold_id = account.catalog.for_voucher(message.offer_id), ordered_id("red", change.now_ms)
    return _buy(account, hold_id, offer, _cost(offer, message.quantity), message, change)


class CheckBuyer(ActorMessage[None]):
    """Refuses if the owner's policy would. The merchant who asks learns nothing of the balance or the caps."""

    offer: Offer


@handler
def check_buyer(account: Account, message: CheckBuyer, change: Change) -> None:
    try:
        check_policy(account, message.offer.merchant_id, message.offer.price_uc, change.now_ms)
    except (Frozen, CapExceeded):
        raise CapExceeded("the agent is frozen, or this would pass one of its caps") from None


def _cost(offer: Offer, quantity: int) -> int:
    return bounded(offer.price_uc * quantity, "the price times quantity")


def _buy(
    account: Account, hold_id: str, offer: Offer, amount_uc: int, message: BuyQuoted | BuyOffer, change: Change
) -> VoucherTerms:
    if message.max_amount_uc is not None and amount_uc > message.max_amount_uc:
        raise PriceAboveMaximum(f"this costs {amount_uc} Uc, which is more than maxAmountUc")
    expires_ms = account.settings.voucher_expiry_ms(change.now_ms)
    purchase = Purchase(hold_id, amount_uc, offer.merchant_id, offer.id, expires_ms=expires_ms, budget=message.budget)
    try:
        return VoucherTerms.of(place_hold(account, purchase, change))
    except ApprovalRequired as why:
        if not message.may_wait:
            raise
        order_with_approval(account, purchase, why, change)
        return VoucherTerms(hold_id, account.key, offer.merchant_id, offer.id, amount_uc, 0, 0)
