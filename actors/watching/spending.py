"""Holds and settlements in the activity log. A run's cost is what the workspace that reads it has paid."""

from posthouse.actors.access.watching import run_key
from posthouse.actors.credits.account import Account
from posthouse.actors.credits.observers import LedgerObserver
from posthouse.actors.tasks.escrow import receipt
from posthouse.actors.tasks.observers import TaskObserver
from posthouse.actors.tasks.task import Task
from posthouse.actors.watching.log import ActivityLog
from posthouse.actors.watching.recorders import trail_of
from posthouse.runtime.change import Change
from posthouse.storage import tasks
from posthouse.storage.activity import Happening
from posthouse.storage.credits.ledger import Hold
from posthouse.wire.codec import encode
from posthouse.wire.credits.money import credits_of
from posthouse.wire.credits.spending import Receipt
from posthouse.wire.watching import Kind

_VERBS = {Kind.HOLD: "Held", Kind.CHARGE: "Paid", Kind.RELEASE: "Released", Kind.SALE: "Earned"}


class EscrowRecorder(TaskObserver):
    def __init__(self, log: ActivityLog) -> None:
        self._log = log

    def held(self, task: Task, change: Change) -> None:
        self._record(task, Kind.HOLD, change)

    def settled(self, task: Task, change: Change) -> None:
        self._record(task, Kind.CHARGE if task.row.charge_uc else Kind.RELEASE, change)

    def _record(self, task: Task, kind: Kind, change: Change) -> None:
        row = task.row
        for side in task.memo(trail_of).sides:
            pays = side[0] == row.sender_workspace_id
            if pays or kind is Kind.CHARGE:
                self._log.append(change, [side], row.number, _happening(kind if pays else Kind.SALE, receipt(row)))


class PurchaseRecorder(LedgerObserver):
    """For the vouchers and services that an agent buys while it works on a task."""

    def __init__(self, log: ActivityLog) -> None:
        self._log = log

    def hold_placed(self, account: Account, hold: Hold, change: Change) -> None:
        self._record(account, hold, Kind.HOLD, change)

    def hold_settled(self, account: Account, hold: Hold, change: Change) -> None:
        self._record(account, hold, Kind.CHARGE if hold.captured_uc else Kind.RELEASE, change)

    def _record(self, account: Account, hold: Hold, kind: Kind, change: Change) -> None:
        task = tasks.by_id(account.db, hold.spent_in) if hold.spent_in else None
        if task is not None and task.workspace_id is not None:
            side = (task.workspace_id, run_key(account.db, task.workspace_id, task))
            bought = Receipt(hold.id, str(hold.amount.total), str(hold.captured_uc))
            self._log.append(change, [side], task.number, _happening(kind, bought))


def _happening(kind: Kind, amounts: Receipt) -> Happening:
    amount_uc = amounts.held_uc if kind in (Kind.HOLD, Kind.RELEASE) else amounts.captured_uc
    return Happening(kind, f"{_VERBS[kind]} {credits_of(int(amount_uc))}", data=encode(amounts))
