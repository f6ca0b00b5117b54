"""A data folder as one archive: a consistent copy of the database, its key, and the files beside them."""

import os
import tarfile
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import apsw

from posthouse.storage.connection import StoreRefused, connect_reader
from posthouse.storage.delivery import deliveries
from posthouse.storage.store import DATABASE_NAME, KEY_NAME, LOCK_NAME, flush, lock_folder, open_store

_SET_ASIDE_PREFIX = "before-restore-"


def back_up(folder: Path, archive: Path) -> None:
    """Safe while a node runs, which it does not hold up. Never overwrites, and never leaves half an archive."""
    if not (folder / DATABASE_NAME).is_file():
        raise StoreRefused(f"{folder} holds no Posthouse database; name the node's folder with --data")
    if archive.exists():
        raise StoreRefused(f"{archive} already exists")
    try:
        with tempfile.TemporaryDirectory(prefix=".posthouse-", dir=archive.parent) as name:
            snapshot, draft = Path(name) / DATABASE_NAME, Path(name) / "archive"
            with closing(connect_reader(folder / DATABASE_NAME)) as connection:
                connection.execute("VACUUM INTO ?", (str(snapshot),))
            with tarfile.open(draft, "w:gz", compresslevel=1, dereference=True) as tar:
                for path in (snapshot, folder / KEY_NAME, *_file_folders(folder)):
                    tar.add(path, path.name)
            draft.chmod(0o600)
            flush(draft)
            draft.rename(archive)
        flush(archive.parent)
    except (OSError, apsw.Error) as error:
        raise StoreRefused(f"the backup failed: {error}") from error


def restore(archive: Path, folder: Path) -> Path | None:
    """Checks the archive before it touches the folder. Returns where the folder's former contents now are.

    Deliveries start paused, since those that were pending at the backup may have gone out since.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with lock_folder(folder), tempfile.TemporaryDirectory(prefix=".restore-", dir=folder) as name:
            staged = Path(name)
            _unpack(archive, staged)
            set_aside = None
            if former := [path for path in _contents(folder) if path != staged]:
                set_aside = folder / f"{_SET_ASIDE_PREFIX}{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"
                set_aside.mkdir()
                for path in former:
                    path.rename(set_aside / path.name)
            for path in _contents(staged):
                path.rename(folder / path.name)
            os.sync()
            return set_aside
    except (OSError, EOFError, tarfile.TarError, apsw.Error) as error:
        raise StoreRefused(f"cannot restore from {archive}: {error}") from error


def _unpack(archive: Path, staged: Path) -> None:
    with tarfile.open(archive, "r:gz") as tar:
        tar.extractall(staged, filter="data")
    if not (staged / DATABASE_NAME).is_file():
        raise StoreRefused(f"{archive} is not a Posthouse backup")
    (staged / KEY_NAME).chmod(0o600)
    with open_store(staged) as store:
        if (verdict := store.reader.value("PRAGMA integrity_check(1)")) != "ok":
            raise StoreRefused(f"the database in {archive} is damaged: {verdict}")
        pause = deliveries.set_paused(True)
        store.writer.connection.execute(pause.sql, pause.parameters)


def _contents(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != LOCK_NAME and not path.name.startswith(_SET_ASIDE_PREFIX)]


def _file_folders(folder: Path) -> list[Path]:
    """Hidden folders belong to Litestream, or to a backup or restore under way."""
    return [path for path in _contents(folder) if path.is_dir() and not path.name.startswith(".")]
