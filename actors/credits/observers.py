"""How other subjects take part in an account's commits without the ledger knowing them."""

from typing import TYPE_CHECKING

from posthouse.runtime.change import Change
from posthouse.storage.credits.ledger import Hold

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
