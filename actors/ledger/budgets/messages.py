"""What the `RunBudgets` actor can be told, and which budgets apply to a purchase."""

from msgspec import structs

from posthouse.runtime.actor import ActorMessage
from posthouse.storage.reader import Db
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.wire.ledger.spending import BudgetReservation, Purchase


def under_budgets(
    db: Db, budget: BudgetReservation, task: TaskRow | None, workspace_id: str | None, name: str
) -> BudgetReservation:
    """Adds the budgets that a workspace has set on `task` and above it, and names the reservation that they need."""
    above = []
    while task is not None:
        if task.budget_uc is not None and task.sender_workspace_id == workspace_id:
            above.append(task)
        task = tasks.by_id(db, task.parent_id) if task.parent_id else None
    if not above:
        return budget
    return structs.replace(
        budget,
        budgets=tuple(task.number for task in above),
        reservation=f"{above[0].run_id} {workspace_id or ''}/{name}",
    )


def budgets_key(reservation: str) -> str:
    return reservation.partition("/")[0]


class ReserveForTask(ActorMessage[None]):
    """Durable. `RunBudgets` passes the purchase on to the account, saying whether it fits."""

    account_id: str
    purchase: Purchase


class ReserveForRequest(ActorMessage[BudgetReservation]):
    account_id: str
    budget: BudgetReservation
    amount_uc: int


# Durable, from accounts.


class Claim(ActorMessage[None]):
    """The account has a hold or an order that takes this much, whatever was reserved."""

    account_id: str
    budget: BudgetReservation
    amount_uc: int


class Unreserve(ActorMessage[None]):
    reservation: str
    captured_uc: int = 0


class ReturnUnclaimed(ActorMessage[None]):
    reservation: str
