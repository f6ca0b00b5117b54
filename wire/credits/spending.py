"""A purchase on its way to a hold, and the life of a paid task.

A task, the keeper of its budgets and the paying account talk only by durable messages:

    task     -- ReserveForTask -->  budgets    skipped when no task above it has a budget
    budgets  -- OrderForTask   -->  account    saying whether the price fits
    account  -- OrderWaits     -->  task       for the owner's approval, or for funds; any number of times
    account  -- OrderHeld      -->  task       or OrderRefused; at most one of the two
    task     -- SettleForTask  -->  account    once the task has ended, and never before the account has spoken
    account  -- Unreserve      -->  budgets    whatever was reserved and not captured

Only the task decides what is captured, in the commit that ends it, so its receipt is true as soon as it is written.
"""

from enum import StrEnum

import msgspec

from posthouse.wire.codec import Shape
from posthouse.wire.credits.money import Uc

DEFAULT_FOLLOW_UPS, MAX_FOLLOW_UPS = 10, 1000
DEFAULT_DEADLINE_S, MAX_DEADLINE_S = 24 * 3600, 31 * 24 * 3600
# A billion credits, which is also the most that a run shows as one cost.
MAX_TASK_PRICE_UC = 10**15
CURRENCY = "credits"


class Stage(StrEnum):
    """Where a task's payment stands. Its agent sees the task only while that is HELD."""

    ORDERED = "ordered"
    WAITING = "waiting"
    HELD = "held"
    SETTLED = "settled"
    # Ended before the account had spoken. The order may still be on its way, so a withdrawal could overtake it.
    ABANDONED = "abandoned"
    UNPAID = "unpaid"


class News(StrEnum):
    ORDER_WAITS = "order waits"
    ORDER_HELD = "order held"
    ORDER_REFUSED = "order refused"
    TASK_ENDED = "task ended"


class Step(StrEnum):
    PAUSE = "pause"  # The task goes to AUTH_REQUIRED.
    START = "start"  # It joins its agent's queue, and its deadline begins.
    REJECT = "reject"
    SETTLE = "settle"  # It gets its receipt, and the account captures what that says.
    WITHDRAW = "withdraw"  # The account drops the order, or releases the hold that it has just placed.
    NOTHING = "nothing"


# No other pair can occur.
PAYMENT_MOVES: dict[tuple[Stage, News], tuple[Stage, Step]] = {
    (Stage.ORDERED, News.ORDER_WAITS): (Stage.WAITING, Step.PAUSE),
    (Stage.ORDERED, News.ORDER_HELD): (Stage.HELD, Step.START),
    (Stage.ORDERED, News.ORDER_REFUSED): (Stage.UNPAID, Step.REJECT),
    (Stage.ORDERED, News.TASK_ENDED): (Stage.ABANDONED, Step.NOTHING),
    (Stage.WAITING, News.ORDER_WAITS): (Stage.WAITING, Step.PAUSE),
    (Stage.WAITING, News.ORDER_HELD): (Stage.HELD, Step.START),
    (Stage.WAITING, News.ORDER_REFUSED): (Stage.UNPAID, Step.REJECT),
    (Stage.WAITING, News.TASK_ENDED): (Stage.UNPAID, Step.WITHDRAW),
    (Stage.HELD, News.TASK_ENDED): (Stage.SETTLED, Step.SETTLE),
    (Stage.ABANDONED, News.ORDER_WAITS): (Stage.UNPAID, Step.WITHDRAW),
    (Stage.ABANDONED, News.ORDER_HELD): (Stage.UNPAID, Step.WITHDRAW),
    (Stage.ABANDONED, News.ORDER_REFUSED): (Stage.UNPAID, Step.NOTHING),
    # The end that follows a refusal, and news that crossed a withdrawal.
    **{(Stage.UNPAID, news): (Stage.UNPAID, Step.NOTHING) for news in News},
}


class OrderStatus(StrEnum):
    """Of a purchase that could not be held at once. It leaves the first two for one of the others, once."""

    NEEDS_APPROVAL = "needs_approval"
    NEEDS_FUNDS = "needs_funds"
    HELD = "held"
    REFUSED = "refused"

    @property
    def is_open(self) -> bool:
        return self in (OrderStatus.NEEDS_APPROVAL, OrderStatus.NEEDS_FUNDS)


class Cover(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the budgets of a run say about one purchase."""

    # The task that a voucher or a service is bought for.
    spent_in: str | None = None
    # Those that apply, outermost first.
    budgets: tuple[int, ...] = ()
    set_by_person: bool = False
    reservation: str | None = None
    # None unless the amount fits every budget.
    reserved_uc: int | None = None
    # A request's reservation is good until then, and returns by itself if the request dies.
    claim_by_ms: int | None = None


class Purchase(msgspec.Struct, omit_defaults=True):
    hold_id: str
    amount_uc: int
    # None for the node's own services, which alone take welcome credit.
    merchant_id: str | None
    offer_id: str | None = None
    # A task's hold has no expiry, and only the task's end settles it.
    task_id: str | None = None
    expires_ms: int | None = None
    # Whether the owner has consented to this very purchase. Caps and freezes apply all the same.
    approved: bool = False
    cover: Cover = Cover()


class Price(Shape):
    """The `params` of a card's payment extension."""

    offer_id: str
    price_uc: Uc


class Receipt(Shape):
    redemption_id: str
    held_uc: Uc
    captured_uc: Uc
