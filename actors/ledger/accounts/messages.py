"""The durable messages that a paying account trades with tasks and budgets. wire/ledger/spending.py has their order."""

from posthouse.runtime.actor import ActorMessage
from posthouse.wire.ledger.spending import BudgetReservation, Funding, Purchase


class OrderForTask(ActorMessage[None]):
    purchase: Purchase


class OrderWaits(ActorMessage[None]):
    # None while it waits for funds.
    approval_id: str | None
    funding: Funding | None = None


class OrderHeld(ActorMessage[None]):
    pass


class OrderRefused(ActorMessage[None]):
    code: str
    reason: str


class SettleForTask(ActorMessage[None]):
    hold_id: str
    # None releases the hold, or drops the order that has none yet.
    captured_uc: int | None = None


class OrderForCall(ActorMessage[None]):
    """For a call that is in `LiveCalls`. Its budgets, if it has any, have reserved what this cap can cost."""

    call_id: str
    output_cap: int
    budget: BudgetReservation


# From `RunBudgets`, about an order that lacked room.


class OrderAsked(ActorMessage[None]):
    order_id: str
    question_id: str


class OrderFits(ActorMessage[None]):
    order_id: str
    reservation: str


class OrderStopped(ActorMessage[None]):
    order_id: str
    reason: str
