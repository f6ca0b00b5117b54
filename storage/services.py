"""Calls of metered services, what they made, and connectors. The columns are in migrations/0001/48-services.sql."""

from collections.abc import Iterator

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.services import CallStatus


class CallRow(Row):
    id: str
    account_id: str
    owner_id: str
    service: str
    action: str
    price_uc: int
    sealed_input: bytes | None
    created_ms: int = 0
    status: CallStatus = CallStatus.PENDING
    tries: int = 0
    due_ms: int = 0
    sealed_result: bytes | None = None
    error_code: str | None = None
    error: str | None = None
    retry_after_s: int | None = None

    @property
    def captured_uc(self) -> int:
        return self.price_uc if self.status is CallStatus.SUCCEEDED else 0


class Connector(Row):
    id: str
    sealed_key: bytes
    updated_ms: int


CALLS = Table("service_calls", CallRow)
CONNECTORS = Table("connectors", Connector)


def connector_id(person_id: str, service_id: str) -> str:
    return f"{person_id}/{service_id}"


def pending_ids(db: Db) -> list[str]:
    return [call_id for (call_id,) in db.rows("SELECT id FROM service_calls WHERE status = 'pending'")]


def resources(db: Db, account_id: str, service_id: str) -> set[str]:
    sql = "SELECT name FROM service_resources WHERE account_id = ? AND service = ?"
    return {name for (name,) in db.rows(sql, account_id, service_id)}


def add_resource(account_id: str, service_id: str, name: str) -> Write:
    """A provider can give a name out again once its first holder has deleted it."""
    return Write("REPLACE INTO service_resources VALUES (?, ?, ?)", (service_id, name, account_id))


_CALLS_AGAINST_HOLDS = """
SELECT calls.id FROM service_calls AS calls JOIN holds USING (id)
WHERE CASE WHEN holds.status = 'held'
    THEN calls.status != 'pending' AND NOT EXISTS (
        SELECT 1 FROM letters WHERE kind = ? AND key = calls.account_id AND instr(CAST(body AS TEXT), calls.id)
    )
    ELSE calls.status = 'pending' OR holds.captured_uc != calls.price_uc * (calls.status = 'succeeded')
END
"""


def problems(db: Db, account_kind: str) -> Iterator[str]:
    for (call_id,) in db.rows(_CALLS_AGAINST_HOLDS, account_kind):
        yield f"call {call_id} disagrees with its hold"
