"""A voucher as a retained operation."""

from typing import Annotated

from msgspec import Meta, Raw

from posthouse.actors.idempotency import RequestAttempt
from posthouse.actors.ledger.accounts.buying import BuyOffer
from posthouse.actors.ledger.accounts.purchases import Purchases
from posthouse.actors.ledger.accounts.vouchers import Vouchers
from posthouse.actors.ledger.merchants.catalog import Catalog
from posthouse.actors.ledger.payments.retained import Retainable
from posthouse.wire.codec import Shape, decode, timestamp
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.accounts import Id
from posthouse.wire.ledger.money import MAX_UC, Uc, parse_uc


class _Order(Shape):
    """No quote, which would expire before its owner had paid."""

    offer_id: Id
    max_amount_uc: Uc
    quantity: Annotated[int, Meta(ge=1, le=MAX_UC)] = 1


class RetainedVoucher(Retainable):
    operation = "voucher"

    def __init__(self, purchases: Purchases, catalog: Catalog, vouchers: Vouchers) -> None:
        self._purchases, self._catalog, self._vouchers = purchases, catalog, vouchers

    def check(self, request: Raw) -> None:
        order = decode(request, _Order)
        parse_uc(order.max_amount_uc, "maxAmountUc")
        self._catalog.on_sale(order.offer_id)

    async def run(self, caller: Principal, attempt: RequestAttempt, request: Raw, within_task: str) -> object:
        order = decode(request, _Order)
        message = BuyOffer(attempt, order.offer_id, order.quantity, int(order.max_amount_uc))
        terms = await self._purchases.buy(caller, within_task, message)
        return {
            "voucher": self._vouchers.sign(terms),
            "redemptionId": terms.redemption_id,
            "amountUc": str(terms.amount_uc),
            "expiresAt": timestamp(terms.expires_s * 1000),
        }
