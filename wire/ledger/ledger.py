"""The ledger's books, the entries that move credit between them, and the life of a hold."""

from datetime import UTC, datetime
from enum import StrEnum

from posthouse.wire.errors import Conflict, Forbidden, Refusal
from posthouse.wire.spans import DAY_MS


class Book(StrEnum):
    NODE = "node"  # Where credit comes from, and where it ends.
    AVAILABLE = "available"
    HELD = "held"
    PAYABLE = "payable"
    DEBT = "debt"  # Never above zero: what is taken from it is owed.


class PostingKind(StrEnum):
    WELCOME = "welcome"
    GRANT = "grant"
    ALLOWANCE = "allowance"
    PURCHASE = "purchase"
    REVOKE = "revoke"
    HOLD = "hold"
    CAPTURE = "capture"
    USAGE = "usage"
    RELEASE = "release"
    EXPIRY = "expiry"
    REFUND = "refund"
    REBATE = "rebate"
    SETTLEMENT = "settlement"
    REVERSAL = "reversal"
    SHORTFALL = "shortfall"
    REPAYMENT = "repayment"
    REINSTATEMENT = "reinstatement"


# A posting takes its amount from the first book and adds it to the second, so it cannot be unbalanced.
LEGS = {
    PostingKind.WELCOME: (Book.NODE, Book.AVAILABLE),
    PostingKind.GRANT: (Book.NODE, Book.AVAILABLE),
    PostingKind.ALLOWANCE: (Book.NODE, Book.AVAILABLE),
    PostingKind.PURCHASE: (Book.NODE, Book.AVAILABLE),
    PostingKind.REVOKE: (Book.AVAILABLE, Book.NODE),
    PostingKind.HOLD: (Book.AVAILABLE, Book.HELD),
    PostingKind.CAPTURE: (Book.HELD, Book.PAYABLE),
    PostingKind.USAGE: (Book.HELD, Book.NODE),  # The capture of a hold for one of the node's own services.
    PostingKind.RELEASE: (Book.HELD, Book.AVAILABLE),
    PostingKind.EXPIRY: (Book.HELD, Book.AVAILABLE),
    PostingKind.REFUND: (Book.PAYABLE, Book.AVAILABLE),
    PostingKind.REBATE: (Book.NODE, Book.AVAILABLE),  # The operator gives usage back.
    PostingKind.SETTLEMENT: (Book.PAYABLE, Book.NODE),
    PostingKind.REVERSAL: (Book.AVAILABLE, Book.NODE),  # A payment was refunded or disputed.
    PostingKind.SHORTFALL: (Book.DEBT, Book.NODE),  # The part of that which was already spent or held.
    PostingKind.REPAYMENT: (Book.AVAILABLE, Book.DEBT),
    PostingKind.REINSTATEMENT: (Book.NODE, Book.AVAILABLE),  # The dispute was won, or the refund failed.
}


class HoldStatus(StrEnum):
    HELD = "held"
    CAPTURED = "captured"
    RELEASED = "released"
    EXPIRED = "expired"


# A hold leaves HELD once. Each end names the entry that returns whatever was not captured.
HOLD_ENDS = {
    HoldStatus.CAPTURED: PostingKind.RELEASE,
    HoldStatus.RELEASED: PostingKind.RELEASE,
    HoldStatus.EXPIRED: PostingKind.EXPIRY,
}


def day_start(time_ms: int) -> int:
    return time_ms - time_ms % DAY_MS


def month_start(time_ms: int) -> int:
    return day_start(time_ms) - (datetime.fromtimestamp(time_ms // 1000, UTC).day - 1) * DAY_MS


def next_month_start(time_ms: int) -> int:
    return month_start(month_start(time_ms) + 31 * DAY_MS)


class InsufficientFunds(Refusal):
    code, status = "INSUFFICIENT_FUNDS", 402


class InDebt(Refusal):
    code, status = "IN_DEBT", 402


class CapExceeded(Forbidden):
    code = "CAP_EXCEEDED"


class Frozen(Forbidden):
    code = "FROZEN"


class NotAllowed(Forbidden):
    code = "NOT_ALLOWED"


class ApprovalRequired(Forbidden):
    code = "APPROVAL_REQUIRED"


class ScopeRequired(Forbidden):
    code = "SCOPE_REQUIRED"


class AlreadySettled(Conflict):
    code = "ALREADY_SETTLED"


class PriceAboveMaximum(Conflict):
    code = "PRICE_ABOVE_MAXIMUM"
