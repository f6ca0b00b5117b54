"""The first reply to each keyed request."""

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class Record(Row):
    caller: str
    key: str
    fingerprint: bytes
    reply: bytes
    created_ms: int


RECORDS = Table("idempotency", Record)


def find(db: Db, caller: str, key: str) -> Record | None:
    return RECORDS.one(db, "WHERE caller = ? AND key = ?", caller, key)
