"""A task's side of what it costs at a peer node: reserving the price, the budget passed on, and the receipt.

wire/ledger/peers.py has the protocol. What the budgets answer is handled in peer_orders.py.
"""

from msgspec import Raw

from posthouse.actors.ledger import (
    AwaitRoom,
    Claim,
    StopWaiting,
    Unreserve,
    budgets_key,
    budgets_on,
    open_budgets,
    speaks_for,
    under_budgets,
)
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.wire.a2a.metadata import PAYMENT
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import State
from posthouse.wire.codec import encode
from posthouse.wire.ledger.peers import PEER_PREFIX, PeerStage, advertised_price_uc
from posthouse.wire.ledger.spending import Budget, BudgetReservation
from posthouse.wire.tasks.lifecycle import Move

RECEIPT_TIMER = "peer receipt"
# Longer than the endpoint's worker tries to get the receipt of a task that it has canceled.
RECEIPT_WITHIN_MS = 30_000


def _budgets(task: TaskActor) -> BudgetReservation:
    """The credential belongs to the address's workspace, so that workspace's budgets count what it pays."""
    row = task.row
    return under_budgets(task.services.db, BudgetReservation(), row, row.workspace_id, PEER_PREFIX + row.id)


def _name(task: TaskActor) -> str:
    return f"@{task.services.book.get(task.row.address_id).handle}'s peer"


def hold_back(task: TaskActor, change: Change) -> bool:
    """For a task that the endpoint's worker is about to get. Returns whether it must first wait for its budgets."""
    row = task.row
    if row.attempt or row.peer_stage is not None:
        return False
    row.peer_price_uc = advertised_price_uc(task.services.book.get(row.address_id).card)
    if not row.peer_price_uc:
        return False
    budget = _budgets(task)
    if budget.reservation is None:
        row.peer_stage = PeerStage.RESERVED
        return False
    row.peer_stage = PeerStage.WAITING
    task.advance(Move.HOLD_BACK, change)
    waiting = AwaitRoom(row.id, PEER_PREFIX + row.id, _name(task), row.peer_price_uc, budget)
    change.send(budgets_key(budget.reservation), waiting)
    return True


def budget_for_peer(task: TaskActor) -> int | None:
    """The peer takes a budget as consent to charge the endpoint's credential, so it is never simply the sender's."""
    row, db, numbers = task.row, task.services.db, _budgets(task).budgets
    if not numbers:
        return None
    address = task.services.book.get(row.address_id)
    # The address's own default is consent here: whoever set it has said what each task may cost on this endpoint.
    lending = open_budgets(db, row, numbers)
    if row.default_budget_uc is None and not any(speaks_for(db, terms, address) for terms in lending):
        return 0
    own = budgets_on(row, row.workspace_id)
    if len(own) < len(numbers):  # Other tasks share a budget above, and only the price is set aside for this one.
        return row.peer_price_uc
    return max(row.peer_price_uc, min(terms.amount_uc - terms.own_share_uc for terms in own))


def with_peer_budget(metadata: Metadata, task: TaskActor) -> Metadata:
    """The same for every attempt, so that the peer knows a repeat. A follow-up has none, and so buys nothing."""
    row, others = task.row, {key: value for key, value in metadata.items() if key != PAYMENT}
    if row.peer_budget_uc is None or row.turn_seq > 1:
        return others
    return others | {PAYMENT: Raw(encode(Budget(str(row.peer_budget_uc))))}


def note_verdict(task: TaskActor, state: State, captured_uc: int | None, change: Change) -> None:
    """The endpoint's worker has ended the task. It may itself have failed one that the peer goes on with."""
    if captured_uc is not None or state is not State.FAILED or not task.row.agent_task_id:
        _settle(task, captured_uc or 0, change)


class PeerReceipt(ActorMessage[None]):
    """For a task that has ended here first. None says that no receipt has come in time."""

    captured_uc: int | None


def close(task: TaskActor, state: State, change: Change) -> None:
    """In the commit that ends a task whose peer has a price."""
    row = task.row
    if row.peer_stage is PeerStage.SETTLED:
        return
    if state is not State.COMPLETED and (row.deliveries or row.agent_task_id):
        row.peer_stage = PeerStage.CLOSING
        change.set_timer(RECEIPT_TIMER, change.now_ms + RECEIPT_WITHIN_MS, PeerReceipt(None))
    else:
        _settle(task, 0, change)


@handler
def take_peer_receipt(task: TaskActor, message: PeerReceipt, change: Change) -> None:
    if not task.exists or task.row.peer_stage is not PeerStage.CLOSING:
        return
    row = task.row
    change.cancel_timer(RECEIPT_TIMER)
    if message.captured_uc is not None:
        _settle(task, message.captured_uc, change)
    else:
        # The peer may have finished the work, so what it was allowed to charge counts as spent.
        was_allowed = (row.peer_budget_uc or 0) >= row.peer_price_uc
        _settle(task, row.peer_price_uc if was_allowed else 0, change, is_estimate=True)


def _settle(task: TaskActor, captured_uc: int, change: Change, is_estimate: bool = False) -> None:
    """The capture counts in full even if it passes what was reserved, as when a person at the peer has approved it."""
    row = task.row
    if row.peer_stage is None and not captured_uc:
        return
    budget = _budgets(task)
    if budget.reservation is not None:
        key = budgets_key(budget.reservation)
        if row.peer_stage is PeerStage.WAITING:
            change.send(key, StopWaiting(budget.reservation))
        elif row.peer_stage is None:
            change.send(key, Claim(row.id, budget, captured_uc))
        change.send(key, Unreserve(budget.reservation, captured_uc, _name(task)))
    row.peer_stage = PeerStage.SETTLED
    if captured_uc:
        task.services.observers.paid_peer(task, captured_uc, is_estimate, change)
