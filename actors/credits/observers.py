"""How other subjects take part in an account's commits without the ledger knowing them."""

from typing import TYPE_CHECKING

from posthouse.runtime.change import Change
from posthouse.storage.credits.ledger import Hold
from posthouse.storage.credits.orders import Order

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

    def seek_funds(self, account: "Account", order: Order, missing_uc: int, change: Change) -> bool:
        """A task's price is more than the account has. True keeps the task waiting until `resume_order` is called."""
        return False

    def order_closed(self, account: "Account", order: Order, change: Change) -> None:
        """A purchase that waited has been held or refused."""
