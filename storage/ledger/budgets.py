"""What runs have used of their budgets."""

from msgspec import structs

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.storage.tasks.tasks import TASKS, TaskRow


class BudgetUse(Row):
    # Negative for the task's default budget.
    task: int
    used_uc: int = 0
    raised_uc: int = 0
    spent_on: str = "{}"
    question_id: str | None = None
    asked_for: str | None = None
    stopped: bool = False


class Reservation(Row):
    id: str
    account_id: str
    budgets: str
    amount_uc: int
    claimed: bool


class BudgetWait(Row):
    id: str
    account_id: str
    order_id: str
    offer_id: str
    amount_uc: int
    budgets: str
    created_ms: int
    question_id: str | None = None


BUDGET_WAITS = Table("budget_waits", BudgetWait)
BUDGET_USES = Table("budget_uses", BudgetUse)
RESERVATIONS = Table("reservations", Reservation)


def save_use(use: BudgetUse) -> Write:
    """Does nothing if the task has been removed as old history."""
    sql = "REPLACE INTO budget_uses SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, number FROM tasks WHERE number = abs(?1)"
    return Write(sql, structs.astuple(use))


_STARTING_WITH = "WHERE id > ?1 AND id < ?1 || '~'"


def reservations_named(db: Db, prefix: str) -> list[Reservation]:
    return RESERVATIONS.all(db, _STARTING_WITH, prefix)


def waits_named(db: Db, prefix: str) -> list[BudgetWait]:
    """Oldest first."""
    return BUDGET_WAITS.all(db, f"{_STARTING_WITH} ORDER BY created_ms", prefix)


def budgeted_tasks(db: Db, root_id: str, workspace_id: str, limit: int) -> list[TaskRow]:
    """The tasks from `root_id` down on which that workspace has set a budget."""
    below = "SELECT ?1 UNION ALL SELECT child.id FROM below CROSS JOIN tasks child ON child.parent_id = below.id"
    clauses = (
        f"WHERE id IN (WITH RECURSIVE below (id) AS ({below}) SELECT id FROM below)"
        " AND (budget_uc IS NOT NULL AND +sender_workspace_id = ?2"
        " OR default_budget_uc IS NOT NULL AND +workspace_id = ?2) ORDER BY number LIMIT ?3"
    )
    return TASKS.all(db, clauses, root_id, workspace_id, limit)
