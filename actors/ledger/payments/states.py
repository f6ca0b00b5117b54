"""How an account records a top-up's progress."""

from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.orders import resume_order
from posthouse.actors.ledger.payments.notices import record_step
from posthouse.runtime.actor import ActorMessage
from posthouse.runtime.change import Change
from posthouse.storage.ledger import payments
from posthouse.storage.ledger.payments import TopUp
from posthouse.wire.ledger.payments import UNPAID_ENDS, TopUpStatus, check_move


class Reconcile(ActorMessage[None]):
    """For a top-up's reconciler."""


class StopCharging(ActorMessage[None]):
    """For the reconciler of a top-up that nothing needs any more. If it is paid all the same, it buys credit."""


def open_top_ups(account: Account) -> list[TopUp]:
    """Oldest first."""
    stored = {top_up.id: top_up for top_up in reversed(payments.open_of_account(account.db, account.key))}
    return [top_up for top_up in (stored | account.batch_top_ups).values() if top_up.is_open]


def save(account: Account, top_up: TopUp, change: Change) -> None:
    account.batch_top_ups[top_up.id] = top_up
    change.write(payments.save(top_up))


def move(account: Account, top_up: TopUp, to: TopUpStatus, change: Change, detail: str | None = None) -> None:
    check_move(top_up.status, to)
    top_up.status, top_up.since_ms, top_up.detail = to, change.now_ms, detail
    if to is not TopUpStatus.AWAITING_PAYMENT:
        top_up.url = None
    if to in UNPAID_ENDS:
        top_up.sealed_request = None
    save(account, top_up, change)
    change.send(top_up.id, Reconcile())
    if not top_up.is_open:
        record_step(account, to, change)
    if to in UNPAID_ENDS and top_up.order_id is not None:
        resume_order(account, top_up.order_id, change)
