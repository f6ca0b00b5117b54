"""The actor that owns a merchant, its offers, its keys and its webhook. Its handlers are beside it, by subject."""

from posthouse.actors.delivery import Deliveries
from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger.merchants.views import merchant_view
from posthouse.runtime.actor import Actor, ActorMessage
from posthouse.runtime.change import Change
from posthouse.storage.ledger import ledger
from posthouse.storage.ledger.merchants import MERCHANTS, MerchantRow
from posthouse.storage.reader import Reader
from posthouse.wire.errors import Invalid, NotFound
from posthouse.wire.ledger.merchants import MerchantView


class Merchant(Actor):
    """No purchase passes through here: the paying account commits a capture by itself."""

    kind = "merchant"
    batch_limit = 1

    def __init__(
        self,
        key: str,
        db: Reader,
        book: AddressBook,
        deliveries: Deliveries,
    ) -> None:
        super().__init__(key)
        self.db, self.deliveries = db, deliveries
        self.book = book

    def read(self) -> MerchantRow:
        row = MERCHANTS.get(self.db, self.key)
        if row is None:
            raise NotFound("no such merchant")
        return row

    def save(self, row: MerchantRow, column: str, change: Change) -> MerchantView:
        change.write(MERCHANTS.update(row, column))
        return merchant_view(row, ledger.payable(self.db, self.key))


class ReviewPrices(ActorMessage[None]):
    """Withdraws the prices of the addresses that the merchant's owner no longer manages."""


def shown_name(typed: str) -> str:
    if not (name := " ".join(typed.split())):
        raise Invalid("name must not be blank")
    return name
