"""Holds and settlements in the activity log. A run's cost is what the workspace that reads it has paid."""

from posthouse.actors.activity.log import ActivityLog
from posthouse.actors.activity.recorders import recorder_state
from posthouse.actors.ledger import Account, LedgerObserver
from posthouse.actors.tasks import TaskActor, TaskObserver, receipt
from posthouse.runtime.change import Change
from posthouse.storage.activity.activity import NewEntry
from posthouse.storage.activity.runs import run_key
from posthouse.storage.ledger.ledger import Hold
from posthouse.storage.tasks import tasks
from posthouse.wire.activity import EntryKind
from posthouse.wire.codec import encode
from posthouse.wire.ledger.money import credits_of
from posthouse.wire.ledger.spending import Receipt

_VERBS = {EntryKind.HOLD: "Held", EntryKind.CHARGE: "Paid", EntryKind.RELEASE: "Released", EntryKind.SALE: "Earned"}


class EscrowRecorder(TaskObserver):
    def __init__(self, log: ActivityLog) -> None:
        self._log = log

    def held(self, task: TaskActor, change: Change) -> None:
        self._record(task, EntryKind.HOLD, change)

    def settled(self, task: TaskActor, change: Change) -> None:
        self._record(task, EntryKind.CHARGE if task.row.charge_uc else EntryKind.RELEASE, change)

    def _record(self, task: TaskActor, kind: EntryKind, change: Change) -> None:
        row = task.row
        for side in task.memo(recorder_state).sides:
            pays = side[0] == row.sender_workspace_id
            if pays or kind is EntryKind.CHARGE:
                self._log.append(change, [side], row.number, _new_entry(kind if pays else EntryKind.SALE, receipt(row)))


class PurchaseRecorder(LedgerObserver):
    """For the vouchers and services that an agent buys while it works on a task."""

    def __init__(self, log: ActivityLog) -> None:
        self._log = log

    def hold_placed(self, account: Account, hold: Hold, change: Change) -> None:
        self._record(account, hold, EntryKind.HOLD, change)

    def hold_settled(self, account: Account, hold: Hold, change: Change) -> None:
        self._record(account, hold, EntryKind.CHARGE if hold.captured_uc else EntryKind.RELEASE, change)

    def _record(self, account: Account, hold: Hold, kind: EntryKind, change: Change) -> None:
        task = tasks.by_id(account.db, hold.spent_in) if hold.spent_in else None
        if task is not None and task.workspace_id is not None:
            side = (task.workspace_id, run_key(account.db, task.workspace_id, task))
            bought = Receipt(hold.id, str(hold.amount.total), str(hold.captured_uc))
            self._log.append(change, [side], task.number, _new_entry(kind, bought))


def _new_entry(kind: EntryKind, amounts: Receipt) -> NewEntry:
    amount_uc = amounts.held_uc if kind in (EntryKind.HOLD, EntryKind.RELEASE) else amounts.captured_uc
    return NewEntry(kind, f"{_VERBS[kind]} {credits_of(int(amount_uc))}", data=encode(amounts))
