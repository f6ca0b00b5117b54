"""A task's log, read a bounded piece at a time."""

from collections.abc import Iterator, Sequence

from posthouse.storage.reader import Db
from posthouse.storage.table import json_list
from posthouse.storage.tasks.tasks import ONLY_AWAITING, EventKind, Stop, TaskEvent

# A body up to this size comes with its row. A larger one is read by itself, or in parts.
_SMALL_BYTES = 8 * 1024
_ROWS_AT_ONCE = 512
_BUT_CHUNKS = "INDEXED BY task_events_but_chunks WHERE kind != 'artifact' AND"
_LAST_STATUS = (
    f"SELECT seq FROM task_events {_BUT_CHUNKS} task = ? AND seq <= ? AND kind NOT IN ('message', 'note')"
    " ORDER BY seq DESC LIMIT 1"
)


def walk(
    db: Db,
    task: int,
    after_seq: int,
    last_seq: int,
    with_artifacts: bool = True,
    max_body_bytes: int = 2**31,
    with_history: bool = True,
) -> Iterator[TaskEvent]:
    """The events in order. One whose body is over `max_body_bytes` comes with an empty body.

    Without history, SQLite skips the messages and statuses before the last status, unless they may set metadata.
    """
    all_from_seq = 0 if with_history else db.value(_LAST_STATUS, task, last_seq) or 0
    sql = (
        "SELECT rowid, seq, kind, at_ms, stop, length(body), iif(length(body) <= ?, body, NULL) FROM task_events"
        f" {'WHERE' if with_artifacts else _BUT_CHUNKS} task = ? AND seq > ? AND seq <= ?"
        f" AND (seq >= ? OR kind = 'artifact' OR kind != 'message' AND subject IS NOT '{ONLY_AWAITING}'"
        " AND instr(body, ?)) ORDER BY seq LIMIT ?"
    )
    while rows := db.rows(sql, _SMALL_BYTES, task, after_seq, last_seq, all_from_seq, b'"metadata"', _ROWS_AT_ONCE):
        for rowid, after_seq, kind, at_ms, stop, size, body in rows:
            if body is None:
                body = db.blob("task_events", "body", rowid, 0, size) if size <= max_body_bytes else b""
            yield TaskEvent(task, after_seq, EventKind(kind), at_ms, body, Stop(stop))


def bytes_but_chunks(db: Db, task: int) -> int:
    return db.value(f"SELECT sum(length(body)) FROM task_events {_BUT_CHUNKS} task = ?", task) or 0


def read_spans(db: Db, task: int, spans: Sequence[tuple[int, int, int]]) -> list[bytes] | None:
    """For each `(seq, start, stop)`, those bytes of that event's body. None if one of the events is gone."""
    seqs = {seq for seq, _, _ in spans}
    sql = (
        "SELECT seq, rowid, iif(length(body) <= ?, body, NULL) FROM task_events"
        " WHERE task = ? AND seq IN (SELECT value FROM json_each(?))"
    )
    found = {seq: (rowid, body) for seq, rowid, body in db.rows(sql, _SMALL_BYTES, task, json_list(list(seqs)))}
    if len(found) < len(seqs):
        return None
    pieces = []
    for seq, start, stop in spans:
        rowid, body = found[seq]
        pieces.append(db.blob("task_events", "body", rowid, start, stop) if body is None else body[start:stop])
    return pieces
