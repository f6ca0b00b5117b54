"""Read-only access. Readers see every commit that has been acknowledged, and never block the writer."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar, TypeVarTuple

import apsw
import trio

from posthouse.runtime.journal import StoreFailed
from posthouse.runtime.semaphores import KeyedSemaphores
from posthouse.storage.connection import connect_reader

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

READER_THREADS = 4
# The rest of a share's reads wait outside the threads' common queue, where others can pass them.
THREADS_FOR_ONE_SHARE = 2

# Whose request the current trio task serves: a workspace's, as a rule. None for the node's own work.
current_share: ContextVar[str | None] = ContextVar("current_share", default=None)
ANONYMOUS_SHARE = "anonymous"

_STORE_FAULTS = (
    apsw.IOError,
    apsw.BusyError,
    apsw.LockedError,
    apsw.CantOpenError,
    apsw.CorruptError,
    apsw.NotADBError,
    apsw.FullError,
    apsw.NoMemError,
    apsw.ProtocolError,
    MemoryError,
)


class Db:
    """One read-only connection."""

    def __init__(self, path: Path) -> None:
        self.connection = connect_reader(path)

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        """Raises `StoreFailed` if the file, the disk or the memory is at fault."""
        try:
            return self.connection.execute(sql, parameters).fetchall()
        except _STORE_FAULTS as error:
            raise StoreFailed(f"a read failed: {error}") from error

    def value(self, sql: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def blob(self, table: str, column: str, rowid: int, start: int, stop: int) -> bytes:
        """Part of a value, without loading the rest of it."""
        try:
            with self.connection.blob_open("main", table, column, rowid, False) as blob:
                blob.seek(start)
                data = blob.read(stop - start)
        except _STORE_FAULTS as error:
            raise StoreFailed(f"a read failed: {error}") from error
        return data

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        self.connection.execute("BEGIN")
        try:
            yield
        finally:
            if self.connection.in_transaction:  # A read that fails can end it.
                self.connection.execute("COMMIT")

    def close(self) -> None:
        self.connection.close()


class Reader(Db):
    """The event loop's connection, for indexed reads of a few rows. Anything larger goes through `run`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._path = path
        self._spare: list[Db] = []
        self._threads = trio.CapacityLimiter(READER_THREADS)
        self._shares = KeyedSemaphores(THREADS_FOR_ONE_SHARE)

    async def run(self, read: Callable[[Db, *Arguments], Result], *arguments: *Arguments) -> Result:
        """Calls `read(db, *arguments)` on a thread, against one snapshot of the store."""
        share = current_share.get()
        async with nullcontext() if share is None else self._shares.of(share):
            return await trio.to_thread.run_sync(lambda: self._in_snapshot(read, *arguments), limiter=self._threads)

    def close(self) -> None:
        for db in self._spare:
            db.close()
        super().close()

    def _in_snapshot(self, read: Callable[[Db, *Arguments], Result], *arguments: *Arguments) -> Result:
        try:
            db = self._spare.pop()
        except IndexError:
            db = self._connect()
        try:
            with db.snapshot():
                result = read(db, *arguments)
        finally:
            self._spare.append(db)
        return result

    def _connect(self) -> Db:
        try:
            return Db(self._path)
        except _STORE_FAULTS as error:
            raise StoreFailed(f"the store could not be opened for a read: {error}") from error
