"""What runs have used of their budgets. The columns are described in migrations/0001/45-spending.sql."""

from posthouse.storage.connection import Write
from posthouse.storage.table import Row, Table


class BudgetUse(Row):
    task: int
    used_uc: int = 0


class Reservation(Row):
    id: str
    account_id: str
    budgets: str
    amount_uc: int
    claimed: bool


BUDGET_USES = Table("budget_uses", BudgetUse)
RESERVATIONS = Table("reservations", Reservation)


def save_use(use: BudgetUse) -> Write:
    """Does nothing if the task has been removed as old history."""
    return Write("REPLACE INTO budget_uses SELECT number, ? FROM tasks WHERE number = ?", (use.used_uc, use.task))
