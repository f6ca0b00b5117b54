"""What a merchant sells. An offer is on sale while it is active and its merchant is."""

from posthouse.actors.idempotency import Attempt, idempotent
from posthouse.actors.merchants.merchant import Merchant, shown_name
from posthouse.actors.merchants.views import offer_view
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage.credits.merchants import OFFERS, Offer
from posthouse.wire.credits.merchants import OfferView
from posthouse.wire.errors import NotFound
from posthouse.wire.ids import new_id


class PublishOffer(Message[OfferView]):
    attempt: Attempt
    name: str
    description: str
    price_uc: int
    active: bool


@handler
@idempotent
def publish_offer(merchant: Merchant, message: PublishOffer, change: Change) -> OfferView:
    name, description = shown_name(message.name), message.description.strip()
    offer = Offer(new_id("off"), merchant.key, name, description, message.price_uc, message.active, change.now_ms)
    change.write(OFFERS.insert(offer))
    return offer_view(offer, merchant.read())


class ReviseOffer(Message[OfferView]):
    """None leaves a field as it is."""

    attempt: Attempt
    offer_id: str
    name: str | None
    description: str | None
    price_uc: int | None
    active: bool | None


@handler
@idempotent
def revise_offer(merchant: Merchant, message: ReviseOffer, change: Change) -> OfferView:
    offer = _own_offer(merchant, message.offer_id)
    if message.name is not None:
        offer.name = shown_name(message.name)
    if message.description is not None:
        offer.description = message.description.strip()
    if message.price_uc is not None:
        offer.price_uc = message.price_uc
    if message.active is not None:
        offer.active = message.active
    change.write(OFFERS.update(offer, "name", "description", "price_uc", "active"))
    return offer_view(offer, merchant.read())


class WithdrawOffer(Message[None]):
    attempt: Attempt
    offer_id: str


@handler
@idempotent
def withdraw_offer(merchant: Merchant, message: WithdrawOffer, change: Change) -> None:
    offer = _own_offer(merchant, message.offer_id)
    offer.deleted_ms = change.now_ms
    change.write(OFFERS.update(offer, "deleted_ms"))


def _own_offer(merchant: Merchant, offer_id: str) -> Offer:
    offer = OFFERS.get(merchant.db, offer_id)
    if offer is None or offer.merchant_id != merchant.key or offer.deleted_ms is not None:
        raise NotFound("no such offer")
    return offer
