"""Addresses whose agents the node calls itself."""

from posthouse.storage.reader import Db


def with_queued_tasks(db: Db) -> list[str]:
    rows = db.rows(
        "SELECT id FROM queue_depths JOIN addresses ON id = address_id WHERE depth AND sealed_endpoint IS NOT NULL"
    )
    return [row[0] for row in rows]
