"""The actor that owns one workspace's budgets in one run. It reserves before an account holds."""

from msgspec import structs

from posthouse.actors.ledger.accounts.messages import OrderForTask
from posthouse.actors.ledger.accounts.orders import EndRequest
from posthouse.actors.ledger.budgets.messages import (
    Claim,
    ReserveForRequest,
    ReserveForTask,
    ReturnUnclaimed,
    Unreserve,
)
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.ledger.budgets import BUDGET_USES, RESERVATIONS, BudgetUse, Reservation, save_use
from posthouse.storage.ledger.ledger import replacing
from posthouse.storage.reader import Reader
from posthouse.storage.tasks.tasks import TASKS
from posthouse.wire.ledger.money import MAX_UC
from posthouse.wire.ledger.spending import BudgetReservation, BudgetVerdict, PaymentStage

# Longer than a request waits for its account.
CLAIM_WITHIN_MS = 60_000


class RunBudgets(Actor):
    kind = "budgets"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self._db = db
        # What this batch has read or changed. None is a reservation that has gone.
        self._rooms_uc: dict[int, int] = {}
        self._uses: dict[int, BudgetUse] = {}
        self._reservations: dict[str, Reservation | None] = {}

    def reserve(self, account_id: str, budget: BudgetReservation, amount_uc: int) -> BudgetReservation:
        if budget.fit is BudgetVerdict.OVER or any(amount_uc > self._left_uc(task) for task in budget.budgets):
            return structs.replace(budget, fit=BudgetVerdict.OVER)
        self.count(account_id, budget, amount_uc, claimed=budget.claim_by_ms is None)
        return structs.replace(budget, fit=BudgetVerdict.WITHIN, reserved_uc=amount_uc)

    def count(self, account_id: str, budget: BudgetReservation, amount_uc: int, claimed: bool) -> None:
        """Makes the purchase's reservation take `amount_uc`, whether or not that fits."""
        assert budget.reservation is not None
        budgets = " ".join(map(str, budget.budgets))
        earlier = self.reservation(budget.reservation)
        self._add(budgets, amount_uc - (earlier.amount_uc if earlier else 0))
        self._reservations[budget.reservation] = Reservation(
            budget.reservation, account_id, budgets, amount_uc, claimed
        )

    def close_reservation(self, reservation: Reservation, captured_uc: int) -> None:
        self._add(reservation.budgets, captured_uc - reservation.amount_uc)
        self._reservations[reservation.id] = None

    def reservation(self, reservation_id: str) -> Reservation | None:
        if reservation_id in self._reservations:
            return self._reservations[reservation_id]
        return RESERVATIONS.get(self._db, reservation_id)

    def end_batch(self, change: Change) -> None:
        change.write(*map(save_use, self._uses.values()))
        for reservation_id, row in self._reservations.items():
            change.write(replacing(RESERVATIONS.insert(row)) if row else RESERVATIONS.delete(reservation_id))
        self._rooms_uc.clear()
        self._uses.clear()
        self._reservations.clear()

    def _left_uc(self, task: int) -> int:
        """A task's own price counts against its budget. That share only ever shrinks, so a stale read is safe."""
        if task not in self._rooms_uc:
            row = TASKS.get(self._db, task)
            assert row is not None
            assert row.budget_uc is not None
            own_uc = (row.charge_uc or 0) if row.payment is PaymentStage.SETTLED else row.price_uc
            self._rooms_uc[task] = row.budget_uc - own_uc
        return self._rooms_uc[task] - self._use(task).used_uc

    def _use(self, task: int) -> BudgetUse:
        if task not in self._uses:
            self._uses[task] = BUDGET_USES.get(self._db, task) or BudgetUse(task)
        return self._uses[task]

    def _add(self, budgets: str, difference_uc: int) -> None:
        for use in map(self._use, map(int, budgets.split())):
            use.used_uc = max(0, min(MAX_UC, use.used_uc + difference_uc))


@handler
def reserve_for_task(run: RunBudgets, message: ReserveForTask, change: Change) -> None:
    purchase = message.purchase
    purchase.budget = run.reserve(message.account_id, purchase.budget, purchase.amount_uc)
    change.send(message.account_id, OrderForTask(purchase))


class RequestTimedOut(ActorMessage[None]):
    account_id: str
    reservation: str


@handler
def reserve_for_request(run: RunBudgets, message: ReserveForRequest, change: Change) -> BudgetReservation:
    budget, due_ms = message.budget, change.now_ms + CLAIM_WITHIN_MS
    assert budget.reservation is not None
    change.set_timer(budget.reservation, due_ms, RequestTimedOut(message.account_id, budget.reservation))
    return run.reserve(message.account_id, structs.replace(budget, claim_by_ms=due_ms), message.amount_uc)


@handler
def time_request_out(run: RunBudgets, message: RequestTimedOut, change: Change) -> None:
    change.send(message.account_id, EndRequest(message.reservation))


@handler
def return_unclaimed(run: RunBudgets, message: ReturnUnclaimed, change: Change) -> None:
    change.cancel_timer(message.reservation)
    reservation = run.reservation(message.reservation)
    if reservation is not None and not reservation.claimed:
        run.close_reservation(reservation, 0)


@handler
def claim(run: RunBudgets, message: Claim, change: Change) -> None:
    run.count(message.account_id, message.budget, message.amount_uc, claimed=True)


@handler
def unreserve(run: RunBudgets, message: Unreserve, change: Change) -> None:
    if reservation := run.reservation(message.reservation):
        run.close_reservation(reservation, message.captured_uc)
