"""What `posthouse verify` checks of paid tasks and their budgets."""

from collections.abc import Iterable

from posthouse.actors.ledger import Account
from posthouse.actors.tasks.escrow import DEADLINE_TIMER
from posthouse.actors.tasks.task import TaskActor
from posthouse.storage.ledger import escrow_audit
from posthouse.storage.reader import Db
from posthouse.storage.soundness import StoreCheck


class PaidTasksAgree(StoreCheck):
    name = "paid tasks"

    def problems(self, db: Db) -> Iterable[str]:
        yield from escrow_audit.receipt_problems(db, Account.kind)
        yield from escrow_audit.task_problems(db, TaskActor.kind, DEADLINE_TIMER)


class ReservationsAgree(StoreCheck):
    name = "budgets"

    def problems(self, db: Db) -> Iterable[str]:
        return escrow_audit.budget_problems(db)
