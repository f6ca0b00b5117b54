"""Opens a data folder: its lock, its key and its database."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import apsw
import msgspec

from posthouse.storage.connection import StoreRefused, connect_writer
from posthouse.storage.migrate import check_format, migrate
from posthouse.storage.reader import Reader
from posthouse.storage.vault import KEY_BYTES, Vault
from posthouse.storage.writer import Writer

DATABASE_NAME = "posthouse.db"
KEY_NAME = "posthouse.key"
LOCK_NAME = "lock"


class FolderInUse(StoreRefused):
    pass


class Sizes(msgspec.Struct):
    database_bytes: int
    wal_bytes: int
    free_bytes: int


class Store(NamedTuple):
    folder: Path
    writer: Writer
    reader: Reader
    vault: Vault

    def sizes(self) -> Sizes:
        database, wal = self.folder / DATABASE_NAME, self.folder / f"{DATABASE_NAME}-wal"
        wal_bytes = wal.stat().st_size if wal.exists() else 0
        return Sizes(database.stat().st_size, wal_bytes, shutil.disk_usage(self.folder).free)


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Creates the folder if need be. Raises `StoreRefused` with the reason if it cannot be used."""
    folder = folder.expanduser().resolve()
    database = folder / DATABASE_NAME
    with ExitStack() as stack:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.chmod(0o700)
            stack.enter_context(lock_folder(folder))
            connection = stack.enter_context(closing(connect_writer(database)))
            database.chmod(0o600)
            vault = _unlock(connection, folder / KEY_NAME)
        except (OSError, apsw.Error) as error:
            raise StoreRefused(f"cannot open the data folder {folder}: {error}") from error
        writer = stack.enter_context(closing(Writer(connection)))
        yield Store(folder, writer, stack.enter_context(closing(Reader(database))), vault)


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when the process dies, so a crash leaves nothing to clean up."""
    with (folder / LOCK_NAME).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(f"another Posthouse is using {folder}") from None
        yield


def _unlock(connection: apsw.Connection, key_path: Path) -> Vault:
    """Checks the key before migrating, so that a refused folder is left as it was."""
    recorded = connection.execute("SELECT key_check FROM node").get if check_format(connection) else None
    if not key_path.exists():
        if recorded is not None:
            raise StoreRefused(f"{key_path} is missing; restore it from the backup that the database came from")
        _create_key(key_path)
    try:
        vault = Vault(bytes.fromhex(key_path.read_text()))
        key_check = vault.mac("key check", b"")
    except ValueError:
        raise StoreRefused(f"{key_path} is not a Posthouse key") from None
    if recorded not in (None, key_check):
        raise StoreRefused(f"{key_path} is not the key of this database")
    migrate(connection)
    if recorded is None:
        connection.execute("INSERT INTO node (id, key_check) VALUES (1, ?)", (key_check,))
    return vault


def _create_key(key_path: Path) -> None:
    draft = key_path.with_suffix(".new")
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        print(os.urandom(KEY_BYTES).hex(), file=file)
    flush(draft)
    draft.rename(key_path)
    flush(key_path.parent)


def flush(path: Path) -> None:
    """Puts a file, or a folder's list of names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
