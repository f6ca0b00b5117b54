"""The addresses that anyone may look up."""

from posthouse.storage.identity.addresses import ADDRESSES, Address
from posthouse.storage.reader import Db


def listed_after(db: Db, handle: str, limit: int) -> list[Address]:
    listed = "deleted_ms IS NULL AND suspended_ms IS NULL AND access != 'workspace'"
    return ADDRESSES.all(db, f"WHERE {listed} AND handle > ? ORDER BY handle LIMIT ?", handle, limit)
