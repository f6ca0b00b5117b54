"""Addresses whose agents the node calls itself."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db


def with_queued_tasks(db: Db) -> list[str]:
    rows = db.rows(
        "SELECT id FROM queue_depths JOIN addresses ON id = address_id WHERE depth AND sealed_endpoint IS NOT NULL"
    )
    return [row[0] for row in rows]


def last_check(db: Db, address_id: str) -> str | None:
    """Why the endpoint could not be reached, empty if it answered, or None if it has not been called."""
    cause: str | None = db.value("SELECT unreachable FROM endpoint_checks WHERE address_id = ?", address_id)
    return cause


def save_check(address_id: str, unreachable: str | None) -> Write:
    if unreachable is None:
        return Write("DELETE FROM endpoint_checks WHERE address_id = ?", (address_id,))
    return Write("INSERT OR REPLACE INTO endpoint_checks VALUES (?, ?)", (address_id, unreachable))
