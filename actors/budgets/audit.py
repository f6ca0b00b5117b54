"""What `posthouse verify` checks of paid tasks and their budgets."""

from collections.abc import Iterable

from posthouse.actors.tasks.escrow import DEADLINE_TIMER
from posthouse.actors.tasks.task import Task
from posthouse.actors.verification import StoreCheck
from posthouse.storage.credits import escrow_audit
from posthouse.storage.reader import Db


class PaidTasksAgree(StoreCheck):
    name = "paid tasks"

    def problems(self, db: Db) -> Iterable[str]:
        return escrow_audit.task_problems(db, Task.kind, DEADLINE_TIMER)


class ReservationsAgree(StoreCheck):
    name = "budgets"

    def problems(self, db: Db) -> Iterable[str]:
        return escrow_audit.budget_problems(db)
