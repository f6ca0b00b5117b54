"""Checks tasks, holds and budgets against each other. Whatever still has a message on its way is given time."""

from collections import Counter
from collections.abc import Iterator

from posthouse.storage.ledger.budgets import BUDGET_USES, RESERVATIONS
from posthouse.storage.reader import Db
from posthouse.storage.tasks.tasks import UNLISTED

# A message that is set aside is not on its way, and neither are those that wait behind it.
_ON_THEIR_WAY = """letters l WHERE timer IS NULL AND set_aside IS NULL AND NOT EXISTS (
    SELECT 1 FROM letters WHERE set_aside IS NOT NULL AND kind = l.kind AND key = l.key AND sender = l.sender
)"""
_BUSY = f"(SELECT key FROM {_ON_THEIR_WAY})"
_OPEN_ORDER = "orders.status IN ('needs_approval', 'needs_funds')"

_TASKS_AGAINST_HOLDS = f"""
SELECT tasks.id, payment, coalesce(holds.status, 'missing') FROM tasks
LEFT JOIN holds ON holds.id = hold_id LEFT JOIN orders ON orders.id = hold_id
WHERE payment != 'settled' AND tasks.id NOT IN {_BUSY} AND sender_id NOT IN {_BUSY}
AND run_id || ' ' || coalesce(sender_workspace_id, '') NOT IN {_BUSY} AND CASE payment
    WHEN 'waiting' THEN holds.id IS NULL AND {_OPEN_ORDER}
    WHEN 'held' THEN holds.status = 'held' AND welcome_uc + granted_uc + paid_uc = price_uc AND EXISTS (
        SELECT 1 FROM letters WHERE kind = ? AND key = tasks.id AND timer = ?
    )
    WHEN 'unpaid' THEN coalesce(holds.status, 'released') = 'released' AND ({_OPEN_ORDER}) IS NOT 1
END IS NOT 1
"""

# Only the message that settles this very hold excuses a receipt, so a busy account hides nothing.
_UNBACKED_RECEIPTS = f"""
SELECT tasks.id, charge_uc, price_uc, coalesce(holds.status, 'missing'), coalesce(captured_uc, 0)
FROM tasks LEFT JOIN holds ON holds.id = hold_id
WHERE payment = 'settled' AND tasks.id < '{UNLISTED}' AND (
    holds.task_id = tasks.id AND account_id = sender_id AND welcome_uc + granted_uc + paid_uc = price_uc AND CASE
        WHEN holds.status = 'held' THEN EXISTS (
            SELECT 1 FROM {_ON_THEIR_WAY} AND kind = ? AND key = sender_id AND instr(CAST(body AS TEXT), hold_id)
        )
        WHEN captured_uc != charge_uc THEN 0
        WHEN state = 'TASK_STATE_COMPLETED' THEN holds.status = 'captured'
        ELSE state = 'TASK_STATE_CANCELED' OR holds.status = 'released'
    END
) IS NOT 1
"""

_HOLDS_WITHOUT_TASK = """
SELECT id FROM holds WHERE status = 'held' AND task_id IS NOT NULL
AND id IS NOT (SELECT hold_id FROM tasks WHERE tasks.id = task_id)
"""

_LOST_RESERVATIONS = f"""
SELECT id FROM reservations
WHERE account_id NOT IN {_BUSY} AND substr(id, 1, instr(id, '/') - 1) NOT IN {_BUSY}
AND id NOT IN (SELECT reservation FROM holds WHERE status = 'held' AND reservation IS NOT NULL)
AND id NOT IN (
    SELECT coalesce(json_extract(CAST(purchase_json AS TEXT), '$.budget.reservation'), '')
    FROM orders WHERE {_OPEN_ORDER}
)
AND id NOT IN (SELECT timer FROM letters WHERE timer IS NOT NULL)
AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = account_id AND peer_stage IN ('reserved', 'closing'))
"""

_STRANDED_PEER_PRICES = f"""
SELECT id, peer_stage FROM tasks
WHERE peer_stage != 'settled' AND id NOT IN {_BUSY} AND run_id || ' ' || workspace_id NOT IN {_BUSY}
AND NOT CASE peer_stage
    WHEN 'waiting' THEN id IN (SELECT account_id FROM budget_waits)
    WHEN 'reserved' THEN phase != 'ended'
    ELSE id IN (SELECT key FROM letters WHERE timer IS NOT NULL)
END
"""


def task_problems(db: Db, actor_kind: str, timer: str) -> Iterator[str]:
    for task_id, stage, status in db.rows(_TASKS_AGAINST_HOLDS, actor_kind, timer):
        yield f"task {task_id}, whose payment is {stage}, disagrees with its hold, which is {status}"
    for (hold_id,) in db.rows(_HOLDS_WITHOUT_TASK):
        yield f"hold {hold_id} is open, and no task will settle it"


def receipt_problems(db: Db, account_kind: str) -> Iterator[str]:
    for task_id, charge_uc, price_uc, status, captured_uc in db.rows(_UNBACKED_RECEIPTS, account_kind):
        yield (
            f"the receipt of task {task_id} says {charge_uc} of {price_uc} Uc was paid,"
            f" but its hold is {status}, with {captured_uc} Uc captured"
        )


def budget_problems(db: Db) -> Iterator[str]:
    for (reservation_id,) in db.rows(_LOST_RESERVATIONS):
        yield f"reservation {reservation_id} has no hold, order or timer to return it"
    for task_id, stage in db.rows(_STRANDED_PEER_PRICES):
        yield f"the price of task {task_id} at its peer is {stage}, and nothing will settle it"
    reserved: Counter[int] = Counter()
    for reservation in RESERVATIONS.all(db, ""):
        reserved.update(dict.fromkeys(map(int, reservation.budgets.split()), reservation.amount_uc))
    for task, reserved_uc in reserved.items():
        use = BUDGET_USES.get(db, task)
        if reserved_uc > (use.used_uc if use else 0):
            yield f"the budget of task number {task} counts less than the {reserved_uc} Uc that is reserved of it"
