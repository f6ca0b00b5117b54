"""Merchants and offers, cached so that a purchase costs no read of them."""

from functools import partial

from posthouse.storage.cache import Cache, RowChanges
from posthouse.storage.ledger.merchants import MERCHANTS, OFFERS, MerchantRow, Offer, offer_on
from posthouse.storage.reader import Reader
from posthouse.wire.errors import Conflict, NotFound
from posthouse.wire.ledger.ledger import NotAllowed
from posthouse.wire.ledger.merchants import MerchantStatus


class Catalog:
    """The rows that it returns are shared: read them, never change them."""

    def __init__(self, db: Reader, changes: RowChanges) -> None:
        self._merchants = Cache(changes, partial(MERCHANTS.get, db))
        self._offers = Cache(changes, partial(OFFERS.get, db))
        self._prices = Cache(changes, partial(offer_on, db))

    def merchant(self, merchant_id: str) -> MerchantRow:
        merchant = self._merchants[merchant_id]
        if merchant is None:
            raise NotFound("no such merchant")
        return merchant

    def on_sale(self, offer_id: str) -> Offer:
        offer = self._offers[offer_id]
        if (
            offer is None
            or offer.deleted_ms is not None
            or not offer.active
            or self.merchant(offer.merchant_id).status is not MerchantStatus.ACTIVE
        ):
            raise NotFound("no such offer is on sale")
        return offer

    def for_voucher(self, offer_id: str) -> Offer:
        """A voucher for an address's price would buy nothing, since each task holds that price anyway."""
        offer = self.on_sale(offer_id)
        if offer.address_id is not None:
            raise Conflict("this offer is the price of a task, and needs no voucher: send a task to its address")
        return offer

    def price_of(self, address_id: str) -> Offer | None:
        """The offer that each new task to an address pays for."""
        offer = self._prices[address_id]
        return offer if offer is not None and offer.active and offer.price_uc else None

    def check_sells(self, merchant_id: str) -> None:
        if self.merchant(merchant_id).suspended:
            raise NotAllowed("the node's operator has suspended the merchant that sells this")
