"""A push config is an endpoint whose id starts with its task's number, so it needs no table of its own."""

import hashlib

from posthouse.storage.delivery.deliveries import ENDPOINTS, EndpointRow
from posthouse.storage.reader import Db
from posthouse.storage.table import json_list
from posthouse.storage.tasks.tasks import EVENTS, TaskEvent


def endpoint_id(task: int, config_id: str) -> str:
    return f"push:{task}:{hashlib.blake2b(config_id.encode(), digest_size=10).hexdigest()}"


def endpoints(db: Db, task: int) -> list[EndpointRow]:
    """Oldest first."""
    return ENDPOINTS.all(db, "WHERE id > ? AND id < ? ORDER BY rowid", f"push:{task}:", f"push:{task};")


def events_at(db: Db, task: int, seqs: list[int]) -> list[TaskEvent]:
    return EVENTS.all(
        db, "WHERE task = ? AND seq IN (SELECT value FROM json_each(?)) ORDER BY seq", task, json_list(seqs)
    )
