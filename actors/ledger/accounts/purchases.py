"""Buying a voucher within a run's budgets, and following one that was put to the owner."""

from posthouse.actors.ledger.accounts.buying import BuyOffer, BuyQuoted, VoucherTerms
from posthouse.actors.ledger.accounts.vouchers import Vouchers
from posthouse.actors.ledger.budgets.reservations import BudgetReservations
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.storage.ledger.ledger import HOLDS, QUOTES, Hold
from posthouse.storage.ledger.merchants import OFFERS
from posthouse.storage.ledger.orders import ORDERS
from posthouse.storage.reader import Reader
from posthouse.wire.codec import timestamp
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.accounts import VoucherStatus
from posthouse.wire.ledger.ledger import ApprovalRequired, HoldStatus
from posthouse.wire.ledger.spending import NotApproved, OrderStatus


class Purchases:
    def __init__(
        self, system: ActorSystem, db: Reader, reservations: BudgetReservations, vouchers: Vouchers, clock: Clock
    ) -> None:
        self._system, self._db, self._reservations, self._vouchers, self._clock = (
            system,
            db,
            reservations,
            vouchers,
            clock,
        )

    async def buy(self, caller: Principal, task_id: str, message: BuyQuoted | BuyOffer) -> VoucherTerms:
        """A retry of a purchase that was put to the owner gets the voucher once they have approved."""
        assert caller.address_id is not None
        amount_uc = self._price(message) if task_id or caller.task_id else 0
        async with self._reservations.of(caller, task_id, amount_uc) as message.budget:
            terms = await self._system.ask(caller.address_id, message)
        if terms.is_issued:
            return terms
        # Read first, since an order that says held has its hold.
        order = ORDERS.get(self._db, terms.redemption_id)
        if hold := HOLDS.get(self._db, terms.redemption_id):
            return VoucherTerms.of(hold)
        assert order is not None
        if order.status is OrderStatus.REFUSED:
            raise NotApproved(f"this purchase was refused: {order.refusal}")
        raise ApprovalRequired(
            "the account's owner has been asked to approve this; "
            f"repeat the request with the same key, or poll GET /v1/vouchers/{order.id}"
        )

    def status(self, caller: Principal, redemption_id: str) -> VoucherStatus:
        """Someone else's voucher looks missing, and so does a task's or a service's hold."""
        order, hold = ORDERS.get(self._db, redemption_id), HOLDS.get(self._db, redemption_id)
        if hold and hold.account_id == caller.address_id and hold.merchant_id and hold.task_id is None:
            return self._of_hold(hold)
        if order is None or order.account_id != caller.address_id or order.purchase.task_id is not None:
            raise NotFound("no such voucher")
        amount_uc, expires_at = str(order.purchase.amount_uc), timestamp(order.expires_ms)
        return VoucherStatus(order.status, order.id, amount_uc, expires_at, None, order.approval_id, order.refusal)

    def _of_hold(self, hold: Hold) -> VoucherStatus:
        terms, status = VoucherTerms.of(hold), hold.status_at(self._clock.now_ms())
        voucher = self._vouchers.sign(terms) if status is HoldStatus.HELD else None
        return VoucherStatus(status, hold.id, str(terms.amount_uc), timestamp(terms.expires_s * 1000), voucher)

    def _price(self, message: BuyQuoted | BuyOffer) -> int:
        """Only an estimate, to reserve. The account refuses what is not on sale."""
        if isinstance(message, BuyQuoted):
            quote = QUOTES.get(self._db, message.quote_id)
            return quote.amount_uc if quote else 0
        offer = OFFERS.get(self._db, message.offer_id)
        return min(offer.price_uc * message.quantity, message.max_amount_uc) if offer else 0
