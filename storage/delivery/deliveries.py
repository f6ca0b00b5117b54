"""Endpoints, their deliveries, and a receipt for each attempt. See migrations/0001/30-deliveries.sql.

An endpoint can be removed by a change in the same group as these writes, so none of them fails when it is gone.
"""

from collections.abc import Iterator
from enum import IntEnum

import msgspec

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.delivery import DeliveryState


class EndpointRow(Row):
    id: str
    kind: str
    sealed_target: bytes
    created_ms: int
    disabled: str | None = None


class Urgency(IntEnum):
    IN_TURN = 0
    # Goes ahead of the queue, and back to its place if that fails.
    NOW = 1
    # Goes ahead of the queue, and is not retried.
    ONCE = 2


class Delivery(Row):
    number: int
    endpoint_id: str
    id: str
    event: str
    created_ms: int
    urgency: Urgency
    state: DeliveryState
    attempts: int
    due_ms: int
    sealed_body: bytes


class AttemptRow(Row):
    delivery: int
    attempt: int
    at_ms: int
    duration_ms: int
    status: int | None
    error: str | None


ENDPOINTS = Table("endpoints", EndpointRow)
DELIVERIES = Table("deliveries", Delivery)
_RECEIPTS = Table("delivery_attempts", AttemptRow)
_PENDING = "INDEXED BY deliveries_pending WHERE endpoint_id = ? AND state = 'pending'"


def save_endpoint(row: EndpointRow, keep_disabled: bool) -> Write:
    return Write(
        "INSERT INTO endpoints (id, kind, sealed_target, created_ms) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET kind = excluded.kind, sealed_target = excluded.sealed_target, disabled = iif(?, disabled, NULL)",
        (row.id, row.kind, row.sealed_target, row.created_ms, keep_disabled),
    )


def disable(endpoint_id: str, reason: str, if_target: bytes | None = None) -> Write:
    return Write(
        "UPDATE endpoints SET disabled = ? WHERE id = ? AND sealed_target = coalesce(?, sealed_target)",
        (reason, endpoint_id, if_target),
    )


def add(endpoint_id: str, event_id: str, event: str, now_ms: int, urgency: Urgency, sealed_body: bytes) -> Write:
    return Write(
        "INSERT INTO deliveries (endpoint_id, id, event, created_ms, urgency, sealed_body)"
        " SELECT id, ?, ?, ?, ?, ? FROM endpoints WHERE id = ? AND disabled IS NULL ON CONFLICT DO NOTHING",
        (event_id, event, now_ms, urgency, sealed_body, endpoint_id),
    )


def add_receipt(receipt: AttemptRow) -> Write:
    return Write(
        "INSERT INTO delivery_attempts SELECT number, ?2, ?3, ?4, ?5, ?6 FROM deliveries WHERE number = ?1",
        msgspec.structs.astuple(receipt),
    )


def fail_pending(endpoint_id: str) -> Write:
    return Write("UPDATE deliveries SET state = 'failed' WHERE endpoint_id = ? AND state = 'pending'", (endpoint_id,))


def next_pending(db: Db, endpoint_id: str) -> Delivery | None:
    return DELIVERIES.one(db, f"{_PENDING} ORDER BY urgency DESC, number LIMIT 1", endpoint_id)


def pending_after(db: Db, last: Delivery) -> Iterator[Delivery]:
    """Those that wait their turn behind `last`, read only as far as they are asked for."""
    page = f"{_PENDING} AND urgency = 0 AND number > ? ORDER BY number LIMIT 32"
    while rows := DELIVERIES.all(db, page, last.endpoint_id, last.number):
        yield from rows
        last = rows[-1]


def by_id(db: Db, endpoint_id: str, event_id: str) -> Delivery | None:
    return DELIVERIES.one(db, "WHERE endpoint_id = ? AND id = ?", endpoint_id, event_id)


def before(db: Db, endpoint_id: str, number: int, limit: int) -> list[Delivery]:
    """Newest first."""
    return DELIVERIES.all(
        db, "WHERE endpoint_id = ? AND number < ? ORDER BY number DESC LIMIT ?", endpoint_id, number, limit
    )


def receipts(db: Db, delivery_number: int) -> list[AttemptRow]:
    return _RECEIPTS.all(db, "WHERE delivery = ? ORDER BY attempt", delivery_number)


def endpoints_with_pending(db: Db) -> list[str]:
    rows = db.rows("SELECT DISTINCT endpoint_id FROM deliveries INDEXED BY deliveries_pending WHERE state = 'pending'")
    return [endpoint_id for (endpoint_id,) in rows]


def is_paused(db: Db) -> bool:
    return db.value("SELECT id FROM deliveries_paused") is not None


def set_paused(paused: bool) -> Write:
    return Write("INSERT OR IGNORE INTO deliveries_paused VALUES (1)" if paused else "DELETE FROM deliveries_paused")
