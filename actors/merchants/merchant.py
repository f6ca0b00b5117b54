"""The actor that owns a merchant, its offers, its keys and its webhook. Its handlers are beside it, by subject."""

from posthouse.actors.delivery.deliveries import Deliveries
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.authenticator import Authenticator
from posthouse.actors.merchants.catalog import Catalog
from posthouse.actors.merchants.views import merchant_view
from posthouse.runtime.actor import Actor, Message
from posthouse.runtime.change import Change
from posthouse.storage.credits import ledger
from posthouse.storage.credits.merchants import MERCHANTS, MerchantRow
from posthouse.storage.reader import Reader
from posthouse.wire.credits.merchants import MerchantView
from posthouse.wire.errors import Invalid, NotFound


class Merchant(Actor):
    """No purchase passes through here: the paying account commits a capture by itself."""

    kind = "merchant"
    batch_limit = 1

    def __init__(
        self,
        key: str,
        db: Reader,
        book: AddressBook,
        catalog: Catalog,
        authenticator: Authenticator,
        deliveries: Deliveries,
    ) -> None:
        super().__init__(key)
        self.db, self.authenticator, self.deliveries = db, authenticator, deliveries
        self.book, self._catalog = book, catalog

    def read(self) -> MerchantRow:
        row = MERCHANTS.get(self.db, self.key)
        if row is None:
            raise NotFound("no such merchant")
        return row

    def save(self, row: MerchantRow, column: str, change: Change) -> MerchantView:
        change.write(MERCHANTS.update(row, column))
        return merchant_view(row, ledger.payable(self.db, self.key))

    def end_batch(self, change: Change) -> None:
        if change.records:
            change.after(self._catalog.forget)

    def close(self) -> None:
        # A commit that reported failure may still have reached the disk.
        self._catalog.forget()
        self.authenticator.review()


class ReviewPrices(Message[None]):
    """Withdraws the prices of the addresses that the merchant's owner no longer manages."""


def shown_name(typed: str) -> str:
    if not (name := " ".join(typed.split())):
        raise Invalid("name must not be blank")
    return name
