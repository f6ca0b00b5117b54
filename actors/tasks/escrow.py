"""A paid task's side of its escrow: ordering the hold as it opens, and settling it as it ends.

What the account says in between is handled in payments.py.
"""

from msgspec import Raw

from posthouse.actors.ledger import OrderForTask, ReserveForTask, SettleForTask, budgets_key, under_budgets
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.change import Change
from posthouse.storage.ledger.merchants import Offer
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.wire.a2a.metadata import PAYMENT
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import State
from posthouse.wire.codec import encode
from posthouse.wire.ledger.spending import (
    PAYMENT_MOVES,
    BudgetReservation,
    BudgetVerdict,
    Charge,
    PaymentAction,
    PaymentEvent,
    PaymentStage,
    Purchase,
    Receipt,
    ordered_id,
)

DEADLINE_TIMER = "deadline"


def order(task: TaskActor, offer: Offer, parent: TaskRow | None, change: Change) -> None:
    """Asks the sender's account to hold the price, on the offer's terms as they are now.

    The task's own budget is checked here. If tasks above it have budgets, the order goes by way of `RunBudgets`.
    """
    row, hold_id = task.row, ordered_id("red", change.now_ms)
    assert row.sender_id is not None
    row.payment, row.hold_id, row.price_uc = PaymentStage.ORDERED, hold_id, offer.price_uc
    row.follow_ups, row.deadline_s = offer.follow_ups, offer.deadline_s
    budget = BudgetReservation()
    if row.budget_uc is not None:
        budget = BudgetReservation(fit=BudgetVerdict.WITHIN if row.price_uc <= row.budget_uc else BudgetVerdict.OVER)
    budget = under_budgets(task.services.db, budget, parent, row.sender_workspace_id, hold_id)
    purchase = Purchase(hold_id, row.price_uc, offer.merchant_id, offer.id, row.id, budget=budget)
    if budget.reservation is None:
        change.send(row.sender_id, OrderForTask(purchase))
    else:
        change.send(budgets_key(budget.reservation), ReserveForTask(row.sender_id, purchase))


def advance_payment(task: TaskActor, event: PaymentEvent, change: Change) -> PaymentAction:
    """Moves the payment on. The caller takes the action, unless that is a withdrawal."""
    row = task.row
    assert row.payment is not None
    row.payment, action = PAYMENT_MOVES[row.payment, event]
    if action is PaymentAction.WITHDRAW:
        _settle(row, None, change)
    return action


def close(task: TaskActor, state: State, by_payer: bool, change: Change) -> Metadata:
    """In the commit that ends the task. Returns its receipt, if it had a hold."""
    row = task.row
    if advance_payment(task, PaymentEvent.TASK_ENDED, change) is not PaymentAction.SETTLE:
        return {}
    captured_uc = None
    if state is State.COMPLETED:
        captured_uc = row.price_uc if row.charge_uc is None else row.charge_uc
    elif by_payer and row.charge_uc:
        captured_uc = row.charge_uc
    row.charge_uc = captured_uc or 0
    change.cancel_timer(DEADLINE_TIMER)
    _settle(row, captured_uc, change)
    task.services.observers.settled(task, change)
    return {PAYMENT: Raw(encode(receipt(row)))}


def receipt(row: TaskRow) -> Receipt:
    assert row.hold_id is not None
    return Receipt(row.hold_id, str(row.price_uc), str(row.charge_uc or 0))


def charge_so_far(row: TaskRow) -> Metadata:
    """What the payer would pay on cancelling."""
    return {PAYMENT: Raw(encode(Charge(str(row.charge_uc or 0))))}


def _settle(row: TaskRow, captured_uc: int | None, change: Change) -> None:
    assert row.sender_id is not None
    assert row.hold_id is not None
    change.send(row.sender_id, SettleForTask(row.hold_id, captured_uc))
