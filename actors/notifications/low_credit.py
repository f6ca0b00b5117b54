"""Telling an owner that an account is near a cap or is running low, once for each window or funding."""

from posthouse.actors.ledger import Account, LedgerObserver, capped_windows
from posthouse.actors.notifications.notifier import Notifier
from posthouse.runtime.change import Change
from posthouse.storage.ledger.ledger import Hold
from posthouse.wire.ledger.money import in_credits
from posthouse.wire.notifications.notices import Notice

NEAR_PERCENT = 80


class OwnerWarnings(LedgerObserver):
    """What it notes on the account's totals is stored with the postings that it follows."""

    def __init__(self, notifier: Notifier) -> None:
        self._notifier = notifier

    def hold_placed(self, account: Account, hold: Hold, change: Change) -> None:
        for window in capped_windows(account, change.now_ms):
            field = f"{window.name}_warned_ms"
            is_near = window.used_uc * 100 >= window.cap_uc * NEAR_PERCENT
            if is_near and any(hold.amount) and getattr(account.totals, field) < window.start_ms:
                setattr(account.totals, field, change.now_ms)
                text = f"It has spent or holds {in_credits(window.used_uc)} of {in_credits(window.cap_uc)} credits."
                self._warn(account, f"is near its {window.name} cap", text, change)

    def hold_settled(self, account: Account, hold: Hold, change: Change) -> None:
        totals = account.totals
        if hold.captured_uc and totals.funds_uc < totals.low_mark_uc:
            totals.low_mark_uc = 0
            self._warn(account, "is running low on credit", f"It has {in_credits(totals.funds_uc)} left.", change)

    def _warn(self, account: Account, what: str, text: str, change: Change) -> None:
        address = account.address
        self._notifier.notify(change, address.owner_id, Notice(f"@{address.handle} {what}", text))
