"""Merchants and offers, remembered so that a purchase costs no read of them."""

from functools import lru_cache, partial

from posthouse.storage.credits.merchants import MERCHANTS, OFFERS, MerchantRow, Offer
from posthouse.storage.reader import Reader
from posthouse.wire.credits.merchants import MerchantStatus
from posthouse.wire.errors import NotFound

MAX_REMEMBERED = 20_000


class Catalog:
    """The rows that it returns are shared: read them, never change them."""

    def __init__(self, db: Reader) -> None:
        self._merchants = lru_cache(MAX_REMEMBERED)(partial(MERCHANTS.get, db))
        self._offers = lru_cache(MAX_REMEMBERED)(partial(OFFERS.get, db))

    def merchant(self, merchant_id: str) -> MerchantRow:
        merchant = self._merchants(merchant_id)
        if merchant is None:
            raise NotFound("no such merchant")
        return merchant

    def on_sale(self, offer_id: str) -> Offer:
        offer = self._offers(offer_id)
        if (
            offer is None
            or offer.deleted_ms is not None
            or not offer.active
            or self.merchant(offer.merchant_id).status is not MerchantStatus.ACTIVE
        ):
            raise NotFound("no such offer is on sale")
        return offer

    def forget(self) -> None:
        self._merchants.cache_clear()
        self._offers.cache_clear()
