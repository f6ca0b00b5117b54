"""How other subjects take part in an account's commits without the ledger knowing them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from posthouse.runtime.change import Change
from posthouse.storage.credits.ledger import Hold
from posthouse.storage.credits.orders import Order
from posthouse.wire.credits.spending import Funding

if TYPE_CHECKING:
    from posthouse.actors.credits.account import Account


class LedgerObserver:
    """Every subclass is built once. Its hooks run in an account's handlers, after the postings, and never refuse."""

    def hold_placed(self, account: "Account", hold: Hold, change: Change) -> None:
        pass

    def hold_settled(self, account: "Account", hold: Hold, change: Change) -> None:
        """Captured, released or expired."""

    def capture_refunded(self, account: "Account", hold: Hold, change: Change) -> None:
        pass

    def funded(self, account: "Account", change: Change) -> None:
        """By a grant, an allowance or a purchase."""

    def account_changed(self, account: "Account", merchant_ids: Collection[str], change: Change) -> None:
        """Its balance or policy has changed, and with it these merchants' payables. Postings share a call a batch."""

    def seek_funds(self, account: "Account", order: Order, missing_uc: int, change: Change) -> Funding | None:
        """A task's price is more than the account has. With a `Funding`, it waits until `resume_order`."""
        return None

    def order_closed(self, account: "Account", order: Order, change: Change) -> None:
        """A purchase that waited has been held or refused."""
