"""The two budgets that a task can have: its sender's, and the default budget of the address that received it.

Each has a number, which is its task's for the sender's budget, and the negative of that for the default.
"""

import msgspec

from posthouse.storage.tasks.tasks import TaskRow
from posthouse.wire.ledger.spending import PaymentStage


class TaskBudget(msgspec.Struct, frozen=True):
    task: TaskRow
    is_default: bool

    @property
    def number(self) -> int:
        return -self.task.number if self.is_default else self.task.number

    @property
    def amount_uc(self) -> int:
        """Before any raise."""
        return (self.task.default_budget_uc if self.is_default else self.task.budget_uc) or 0

    @property
    def workspace_id(self) -> str | None:
        """Whose spending it bounds."""
        return self.task.workspace_id if self.is_default else self.task.sender_workspace_id

    @property
    def address_id(self) -> str | None:
        """The address whose owner decides whether it is raised."""
        return self.task.address_id if self.is_default else self.task.sender_id

    @property
    def own_share_uc(self) -> int:
        """A task's own price counts against its sender's budget. That only ever shrinks, so a stale read is safe."""
        if self.is_default:
            return 0
        return (self.task.charge_uc or 0) if self.task.payment is PaymentStage.SETTLED else self.task.price_uc


def budgets_on(task: TaskRow, workspace_id: str | None) -> list[TaskBudget]:
    """Those on this very task that bound the workspace, the inner one first."""
    found = []
    if task.default_budget_uc is not None and task.workspace_id == workspace_id:
        found.append(TaskBudget(task, is_default=True))
    if task.budget_uc is not None and task.sender_workspace_id == workspace_id:
        found.append(TaskBudget(task, is_default=False))
    return found
