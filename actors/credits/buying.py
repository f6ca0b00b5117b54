"""An agent buys from a merchant: a quote, then the hold behind a voucher."""

import msgspec

from posthouse.actors.credits.account import Account
from posthouse.actors.credits.holds import Purchase, check_policy, ordered_id, place_hold
from posthouse.actors.idempotency import Attempt, idempotent
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage.credits.ledger import QUOTES, Quote
from posthouse.storage.credits.merchants import Offer
from posthouse.wire.codec import timestamp
from posthouse.wire.credits.accounts import QuoteView
from posthouse.wire.credits.ledger import CapExceeded, Frozen, PriceAboveMaximum
from posthouse.wire.credits.money import bounded
from posthouse.wire.errors import Conflict, Gone, NotFound


class QuoteOffer(Message[QuoteView]):
    attempt: Attempt
    offer_id: str
    quantity: int


@handler
@idempotent
def quote_offer(account: Account, message: QuoteOffer, change: Change) -> QuoteView:
    offer = account.catalog.on_sale(message.offer_id)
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


class BuyQuoted(Message[VoucherTerms]):
    attempt: Attempt
    quote_id: str
    max_amount_uc: int | None


@handler
@idempotent
def buy_quoted(account: Account, message: BuyQuoted, change: Change) -> VoucherTerms:
    quote = QUOTES.get(account.db, message.quote_id)
    if quote is None or quote.account_id != account.key:
        raise NotFound("no such quote")
    hold_id = "red" + quote.id.removeprefix("quo")  # So a quote can buy only once.
    if account.find_hold(hold_id) is not None:
        raise Conflict(f"this quote has already bought {hold_id}")
    if quote.expires_ms <= change.now_ms:
        raise Gone("this quote has expired; ask for a new one")
    offer = account.catalog.on_sale(quote.offer_id)
    return _buy(account, hold_id, offer, quote.amount_uc, message.max_amount_uc, change)


class BuyOffer(Message[VoucherTerms]):
    attempt: Attempt
    offer_id: str
    quantity: int
    max_amount_uc: int


@handler
@idempotent
def buy_offer(account: Account, message: BuyOffer, change: Change) -> VoucherTerms:
    offer, hold_id = account.catalog.on_sale(message.offer_id), ordered_id("red", change.now_ms)
    return _buy(account, hold_id, offer, _cost(offer, message.quantity), message.max_amount_uc, change)


class CheckBuyer(Message[None]):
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
    account: Account, hold_id: str, offer: Offer, amount_uc: int, max_amount_uc: int | None, change: Change
) -> VoucherTerms:
    if max_amount_uc is not None and amount_uc > max_amount_uc:
        raise PriceAboveMaximum(f"this costs {amount_uc} Uc, which is more than maxAmountUc")
    issued_s = change.now_ms // 1000  # A JWT counts in seconds, and the hold must end when its voucher does.
    expires_s = issued_s + account.settings.voucher_lifetime_s
    place_hold(account, Purchase(hold_id, amount_uc, offer.merchant_id, offer.id, expires_ms=expires_s * 1000), change)
    return VoucherTerms(hold_id, account.key, offer.merchant_id, offer.id, amount_uc, issued_s, expires_s)
