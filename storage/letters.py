"""Durable messages and timers: the runtime's journal, on SQLite."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import msgspec

from posthouse.runtime.journal import Letter, LetterReceived, SetAside, TimerCanceled
from posthouse.storage.bulk import BulkInsert
from posthouse.storage.connection import Write
from posthouse.storage.reader import Db, Reader
from posthouse.storage.writer import Faults, Writer

_STATEMENTS = (Write, BulkInsert)


class StoreJournal:
    def __init__(self, writer: Writer, db: Reader) -> None:
        self._writer = writer
        self._db = db

    async def commit(self, changes: Sequence[Sequence[object]]) -> Faults:
        return await self._writer.commit(
            [[each if isinstance(each, _STATEMENTS) else _statement(each) for each in change] for change in changes]
        )

    def snapshot(self) -> AbstractContextManager[object]:
        return self._db.snapshot()

    def letters(self, kind: str, key: str, now_ms: int, limit: int) -> list[Letter]:
        rows = self._db.rows(
            "SELECT kind, key, name, body, due_ms, timer, sender, id FROM letters l"
            " WHERE kind = ? AND key = ? AND due_ms <= ? AND set_aside IS NULL AND NOT EXISTS ("
            " SELECT 1 FROM letters INDEXED BY letters_set_aside"
            " WHERE set_aside IS NOT NULL AND kind = l.kind AND key = l.key AND sender = l.sender"
            ") ORDER BY due_ms, id LIMIT ?",
            kind, key, now_ms, limit,
        )  # fmt: skip
        return [Letter(*row) for row in rows]

    def due(self, after: tuple[int, int], now_ms: int, limit: int) -> list[tuple[int, int, str, str]]:
        return self._db.rows(
            "SELECT due_ms, id, kind, key FROM letters"
            " WHERE (due_ms, id) > (?, ?) AND due_ms <= ? AND set_aside IS NULL ORDER BY due_ms, id LIMIT ?",
            *after, now_ms, limit,
        )  # fmt: skip


class SetAsideLetter(msgspec.Struct):
    id: int
    kind: str
    key: str
    name: str
    reason: str


def set_aside(db: Db) -> list[SetAsideLetter]:
    rows = db.rows("SELECT id, kind, key, name, set_aside FROM letters WHERE set_aside IS NOT NULL ORDER BY +id")
    return [SetAsideLetter(*row) for row in rows]


def restore(letter_id: int) -> Write:
    return Write("UPDATE letters SET set_aside = NULL WHERE id = ?", (letter_id,))


def _statement(record: object) -> Write:
    match record:
        case Letter(kind, key, name, body, due_ms, timer, sender):
            return Write(
                "INSERT OR REPLACE INTO letters (kind, key, name, body, due_ms, timer, sender)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                (kind, key, name, body, due_ms, timer, sender),
            )
        case LetterReceived(letter_id):
            return Write("DELETE FROM letters WHERE id = ?", (letter_id,), must_change=True)
        case TimerCanceled(kind, key, timer):
            return Write("DELETE FROM letters WHERE kind = ? AND key = ? AND timer = ?", (kind, key, timer))
        case SetAside(letter_id, reason):
            return Write("UPDATE letters SET set_aside = ? WHERE id = ?", (reason, letter_id))
    # Left for the writer to trip over, so that only the change that holds it fails.
    return Write("SELECT ?", (record,))
