"""The ledger as owners and merchants look through it."""

from posthouse.storage.ledger.ledger import HOLDS, Hold
from posthouse.storage.reader import Db
from posthouse.wire.ledger.money import MAX_UC
from posthouse.wire.spans import DAY_MS

# Where a page ended: a hold's time and its id.
Place = tuple[int, str]


def spent_by_day(db: Db, account_id: str, since_ms: int) -> dict[int, int]:
    """By the start of each UTC day. Ids rise with time, so walking back from the newest needs no index on time."""
    earlier = "SELECT id FROM postings WHERE account_id = ?1 AND created_ms < ?2 ORDER BY id DESC LIMIT 1"
    rows = db.rows(
        "SELECT created_ms / ?3 * ?3, sum(welcome_uc + granted_uc + paid_uc) FROM postings"
        f" WHERE account_id = ?1 AND id > ifnull(({earlier}), 0) AND entry IN ('capture', 'usage') GROUP BY 1",
        account_id, since_ms, DAY_MS,
    )  # fmt: skip
    return dict(rows)


def open_holds(db: Db, account_id: str, after: Place | None, limit: int) -> list[Hold]:
    """Those with no deadline, whose time counts as 0, and then the soonest to expire."""
    expires_ms, hold_id = after or (0, "")
    held, order = "WHERE account_id = ? AND status = 'held'", "ORDER BY expires_ms, id LIMIT ?"
    endless = f"{held} AND expires_ms IS NULL AND id > ? {order}"
    found = [] if expires_ms else HOLDS.all(db, endless, account_id, hold_id, limit)
    expiring = f"{held} AND (expires_ms, id) > (?, ?) {order}"
    return found + HOLDS.all(db, expiring, account_id, expires_ms, hold_id, limit - len(found))


def redemptions(db: Db, merchant_id: str, before: Place | None, limit: int) -> list[Hold]:
    clauses = "WHERE merchant_id = ? AND (created_ms, id) < (?, ?) ORDER BY created_ms DESC, id DESC LIMIT ?"
    return HOLDS.all(db, clauses, merchant_id, *(before or (MAX_UC, "")), limit)
