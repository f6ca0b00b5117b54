"""Purchases that had to wait. The columns are described in migrations/0001/45-spending.sql."""

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.codec import decode
from posthouse.wire.ledger.spending import OrderStatus, Purchase


class Order(Row):
    id: str
    account_id: str
    purchase_json: bytes
    expires_ms: int
    status: OrderStatus
    approval_id: str | None = None
    refusal_code: str = ""
    refusal: str = ""

    @property
    def purchase(self) -> Purchase:
        return decode(self.purchase_json, Purchase)


ORDERS = Table("orders", Order)

_OPEN = "WHERE account_id = ? AND status IN ('needs_approval', 'needs_funds')"


def count_open(db: Db, account_id: str) -> int:
    return int(db.value(f"SELECT count(*) FROM orders {_OPEN}", account_id))
