"""What the runtime needs from a store."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import msgspec

from posthouse.runtime.errors import NoAnswer


class Letter(msgspec.Struct):
    """A durable message. With a `timer` name it replaces the receiver's earlier letter of that name."""

    kind: str
    key: str
    name: str
    body: bytes
    due_ms: int = 0
    timer: str | None = None
    # The actor that sent it. Its later letters to the same receiver wait while this one is set aside.
    sender: str | None = None
    id: int = 0


class LetterReceived(msgspec.Struct):
    """Removes a letter. The change fails unless the letter was still there."""

    letter_id: int


class TimerCanceled(msgspec.Struct):
    kind: str
    key: str
    timer: str


class SetAside(msgspec.Struct):
    letter_id: int
    reason: str


class StoreFailed(NoAnswer):
    """The store could not read or commit, through no fault of any one change."""


class Journal(Protocol):
    async def commit(self, changes: Sequence[Sequence[object]]) -> Sequence[Exception | None]:
        """Makes each change durable, whole or not at all, and returns each one's fault. Raises `StoreFailed`."""

    def snapshot(self) -> AbstractContextManager[object]:
        """Reads within it share one view of what was committed before the first of them, which makes each cheaper."""

    def letters(self, kind: str, key: str, now_ms: int, limit: int) -> list[Letter]:
        """One actor's due letters, in the order they were sent, without those that wait for one that is set aside."""

    def due(self, after: tuple[int, int], now_ms: int, limit: int) -> list[tuple[int, int, str, str]]:
        """The `(due_ms, id, kind, key)` of due letters past the position `after`, in that order."""
