"""Which addresses have a wake webhook, and when each was last woken."""

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class WakeRow(Row):
    address_id: str
    woken_ms: int = 0


WAKES = Table("wakes", WakeRow)


def address_ids(db: Db) -> set[str]:
    return {row[0] for row in db.rows("SELECT address_id FROM wakes")}
