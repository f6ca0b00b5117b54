"""The seeds of the node's signing keys."""

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class Seed(Row):
    generation: int
    seed: bytes
    retired_ms: int | None = None


SEEDS = Table("signing_seeds", Seed)


def newest_first(db: Db) -> list[Seed]:
    return SEEDS.all(db, "ORDER BY generation DESC")
