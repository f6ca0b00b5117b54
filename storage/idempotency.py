"""The first reply to each keyed request."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class Record(Row):
    caller: str
    key: str
    fingerprint: bytes
    reply: bytes
    created_ms: int
    expires_ms: int | None


RECORDS = Table("idempotency", Record)


def find(db: Db, caller: str, key: str) -> Record | None:
    return RECORDS.one(db, "WHERE caller = ? AND key = ?", caller, key)


def forget(record: Record) -> Write:
    sql = "DELETE FROM idempotency WHERE caller = ? AND key = ? AND expires_ms = ?"
    return Write(sql, (record.caller, record.key, record.expires_ms))


def forget_some_expired(now_ms: int) -> Write:
    """More than the one record that comes with it, so that expired ones do not pile up."""
    sql = "DELETE FROM idempotency WHERE rowid IN (SELECT rowid FROM idempotency WHERE expires_ms <= ? LIMIT 8)"
    return Write(sql, (now_ms,))
