"""The actor that owns one workspace's budgets in one run. It reserves before an account holds."""

from msgspec import structs

from posthouse.actors.budgets.messages import Claim, ReserveForRequest, ReserveForTask, ReturnUnclaimed, Unreserve
from posthouse.actors.credits.orders import EndRequest
from posthouse.actors.tasks.messages import OrderForTask
from posthouse.runtime.actor import Actor, Message, handler
from posthouse.runtime.change import Change
from posthouse.storage.credits.budgets import BUDGET_USES, RESERVATIONS, BudgetUse, Reservation, save_use
from posthouse.storage.credits.ledger import replacing
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import TASKS
from posthouse.wire.credits.money import MAX_UC
from posthouse.wire.credits.spending import Cover, Fit, Stage

# Longer than a request waits for its account.
CLAIM_WITHIN_MS = 60_000


class Keeper(Actor):
    kind = "budgets"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self._db = db
        # What this batch has read or changed. None is a reservation that has gone.
        self._rooms_uc: dict[int, int] = {}
        self._uses: dict[int, BudgetUse] = {}
        self._reservations: dict[str, Reservation | None] = {}

    def reserve(self, account_id: str, cover: Cover, amount_uc: int) -> Cover:
        if cover.fit is Fit.OVER or any(amount_uc > self._left_uc(task) for task in cover.budgets):
            return structs.replace(cover, fit=Fit.OVER)
        self.count(account_id, cover, amount_uc, claimed=cover.claim_by_ms is None)
        return structs.replace(cover, fit=Fit.WITHIN, reserved_uc=amount_uc)

    def count(self, account_id: str, cover: Cover, amount_uc: int, claimed: bool) -> None:
        """Makes the cover's reservation take `amount_uc`, whether or not that fits."""
        assert cover.reservation is not None
        budgets = " ".join(map(str, cover.budgets))
        earlier = self.reservation(cover.reservation)
        self._add(budgets, amount_uc - (earlier.amount_uc if earlier else 0))
        self._reservations[cover.reservation] = Reservation(cover.reservation, account_id, budgets, amount_uc, claimed)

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
            own_uc = (row.charge_uc or 0) if row.payment is Stage.SETTLED else row.price_uc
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
def reserve_for_task(keeper: Keeper, message: ReserveForTask, change: Change) -> None:
    purchase = message.purchase
    purchase.cover = keeper.reserve(message.account_id, purchase.cover, purchase.amount_uc)
    change.send(message.account_id, OrderForTask(purchase))


class RequestTimedOut(Message[None]):
    account_id: str
    reservation: str


@handler
def reserve_for_request(keeper: Keeper, message: ReserveForRequest, change: Change) -> Cover:
    cover, due_ms = message.cover, change.now_ms + CLAIM_WITHIN_MS
    assert cover.reservation is not None
    change.set_timer(cover.reservation, due_ms, RequestTimedOut(message.account_id, cover.reservation))
    return keeper.reserve(message.account_id, structs.replace(cover, claim_by_ms=due_ms), message.amount_uc)


@handler
def time_request_out(keeper: Keeper, message: RequestTimedOut, change: Change) -> None:
    change.send(message.account_id, EndRequest(message.reservation))


@handler
def return_unclaimed(keeper: Keeper, message: ReturnUnclaimed, change: Change) -> None:
    change.cancel_timer(message.reservation)
    reservation = keeper.reservation(message.reservation)
    if reservation is not None and not reservation.claimed:
        keeper.close_reservation(reservation, 0)


@handler
def claim(keeper: Keeper, message: Claim, change: Change) -> None:
    keeper.count(message.account_id, message.cover, message.amount_uc, claimed=True)


@handler
def unreserve(keeper: Keeper, message: Unreserve, change: Change) -> None:
    if reservation := keeper.reservation(message.reservation):
        keeper.close_reservation(reservation, message.captured_uc)
