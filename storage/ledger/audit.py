"""Recomputes from the postings everything that is kept as a running total."""

from collections import defaultdict
from collections.abc import Iterator

from posthouse.storage.ledger.ledger import BALANCES, Totals
from posthouse.storage.reader import Db
from posthouse.wire.ledger.ledger import LEGS, Book, PostingKind
from posthouse.wire.ledger.money import Split


def balance_problems(db: Db) -> Iterator[str]:
    # Summed here and not in SQL, where a lifetime's turnover could overflow.
    posted: dict[str, Totals] = {}
    sql = "SELECT entry, account_id, created_ms, welcome_uc, granted_uc, paid_uc FROM postings ORDER BY id"
    for entry, account_id, created_ms, *amounts in db.connection.execute(sql):
        if entry not in LEGS:
            yield f"a posting has the unknown entry {entry!r}"
        elif account_id is not None:
            if account_id not in posted:
                posted[account_id] = Totals(account_id)
            posted[account_id].apply(PostingKind(entry), Split(*amounts), created_ms)
    kept = {totals.account_id: totals for totals in BALANCES.all(db, "")}
    for account_id in sorted(posted.keys() | kept.keys()):
        for field in ("available", "held", "debt_uc", "day_spent_uc", "month_spent_uc"):
            has, due = (getattr(side.get(account_id) or Totals(account_id), field) for side in (kept, posted))
            if has != due:
                yield f"account {account_id} has {field} {has}, but its postings give {due}"


def payable_problems(db: Db) -> Iterator[str]:
    posted: defaultdict[str, Split] = defaultdict(Split)
    sql = "SELECT entry, merchant_id, welcome_uc, granted_uc, paid_uc FROM postings WHERE merchant_id IS NOT NULL"
    for entry, merchant_id, *amounts in db.connection.execute(sql):
        if Book.PAYABLE in (legs := LEGS.get(entry, (Book.NODE, Book.NODE))):
            move = Split.plus if legs[1] is Book.PAYABLE else Split.minus
            posted[merchant_id] = move(posted[merchant_id], Split(*amounts))
    kept = {row[0]: Split(*row[1:]) for row in db.rows("SELECT merchant_id, 0, granted_uc, paid_uc FROM payables")}
    for merchant_id in sorted(posted.keys() | kept.keys()):
        if kept.get(merchant_id) != posted[merchant_id]:
            yield f"merchant {merchant_id} is owed {kept.get(merchant_id)}, but its postings give {posted[merchant_id]}"


_HOLDS_AGAINST_POSTINGS = """
WITH moves AS (
    SELECT reference AS id, account_id, entry, welcome_uc + granted_uc + paid_uc AS uc FROM postings
    WHERE entry IN ('hold', 'capture', 'usage', 'release', 'expiry', 'refund', 'rebate')
), posted AS (
    SELECT id, account_id, sum(uc * (entry = 'hold')), sum(uc * (entry IN ('capture', 'usage'))),
           sum(uc * (entry IN ('release', 'expiry'))), sum(uc * (entry IN ('refund', 'rebate')))
    FROM moves GROUP BY id, account_id
), kept AS (
    SELECT id, account_id, welcome_uc + granted_uc + paid_uc AS uc, captured_uc,
           (status != 'held') * (welcome_uc + granted_uc + paid_uc - captured_uc), refunded_uc
    FROM holds WHERE uc > 0
)
SELECT id FROM (SELECT * FROM kept EXCEPT SELECT * FROM posted)
UNION SELECT id FROM (SELECT * FROM posted EXCEPT SELECT * FROM kept)
"""

_HOLDS_WITHOUT_ALARM = """
SELECT id FROM holds WHERE status = 'held' AND expires_ms IS NOT NULL AND NOT EXISTS (
    SELECT 1 FROM letters WHERE kind = ? AND key = account_id AND timer = ? AND due_ms <= expires_ms
)
"""


def hold_problems(db: Db, actor_kind: str, timer: str) -> Iterator[str]:
    for (hold_id,) in db.rows(_HOLDS_AGAINST_POSTINGS):
        yield f"hold {hold_id} disagrees with its postings"
    for (hold_id,) in db.rows(_HOLDS_WITHOUT_ALARM, actor_kind, timer):
        yield f"hold {hold_id} has no timer to expire it"
