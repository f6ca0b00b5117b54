"""The data folder as files: their names, who may use them, and replacing them all at once."""

import fcntl
import os
import pwd
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from posthouse.storage.connection import StoreRefused

DATABASE_NAME = "posthouse.db"
KEY_NAME = "posthouse.key"
LOCK_NAME = "lock"

_SET_ASIDE_PREFIX = "before-restore-"
# A restore's new contents pass through these three names. Each rename is atomic, so the name says how far it got.
_DRAFT, _CHECKED, _MOVING_IN = ".restore-draft", ".restore-checked", ".restore-moving-in"
_FORMER = ".restore-former"


class FolderInUse(StoreRefused):
    pass


def check_owner(folder: Path) -> None:
    """Files that another user made, root included, would lock the node out of its own folder."""
    owner = folder.stat().st_uid
    if owner != os.geteuid():
        name = _user_name(owner)
        raise StoreRefused(f"{folder} belongs to {name}; run this as that user, with `sudo -u {name}`")
    for path in folder.iterdir():
        if path.name.startswith((DATABASE_NAME, KEY_NAME, LOCK_NAME)) and not os.access(path, os.R_OK):
            raise StoreRefused(f"{path} is not its folder's owner's; run `chown -R {_user_name(owner)} {folder}`")


def _user_name(user_id: int) -> str:
    try:
        return pwd.getpwuid(user_id).pw_name
    except KeyError:
        return f"'#{user_id}'"


@contextmanager
def lock_folder(folder: Path) -> Iterator[None]:
    """The kernel drops the lock when the process dies, so a crash leaves nothing to clean up."""
    check_owner(folder)
    with (folder / LOCK_NAME).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(f"another Posthouse is using {folder}") from None
        yield


def file_folders(folder: Path) -> list[Path]:
    """The folders of uploaded files. Hidden ones belong to Litestream, or to a restore or a migration under way."""
    return [path for path in _contents(folder) if path.is_dir() and not path.name.startswith(".")]


@contextmanager
def draft_of(folder: Path) -> Iterator[Path]:
    """An empty place for the folder's next contents. If the block ends well, `finish_restore` will move them in."""
    draft = folder / _DRAFT
    draft.mkdir(mode=0o700)
    try:
        yield draft
        for path in (*draft.rglob("*"), draft):
            flush(path)
        draft.rename(folder / _CHECKED)
        flush(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def is_half_restored(folder: Path) -> bool:
    return (folder / _CHECKED).exists() or (folder / _MOVING_IN).exists()


def finish_restore(folder: Path) -> Path | None:
    """Goes on from wherever a restore stopped, under the folder's lock. Returns where the former contents now are."""
    checked, moving_in, former = folder / _CHECKED, folder / _MOVING_IN, folder / _FORMER
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    if checked.exists():
        if _contents(folder):
            former.mkdir(exist_ok=True)
            _move_contents(folder, former)
        checked.rename(moving_in)
        flush(folder)
    if moving_in.exists():
        _move_contents(moving_in, folder)
        shutil.rmtree(moving_in)
    if not former.exists():
        return None
    set_aside = former.rename(folder / f"{_SET_ASIDE_PREFIX}{datetime.now(UTC):%Y%m%dT%H%M%S.%f}")
    flush(folder)
    return set_aside


def _move_contents(source: Path, target: Path) -> None:
    for path in _contents(source):
        path.rename(target / path.name)
    flush(target)
    flush(source)


def _contents(folder: Path) -> list[Path]:
    """Without `lost+found`, which is root's when the folder is a file system of its own."""
    staying = (LOCK_NAME, "lost+found", _CHECKED, _MOVING_IN, _FORMER)
    return [
        path for path in folder.iterdir() if path.name not in staying and not path.name.startswith(_SET_ASIDE_PREFIX)
    ]


def flush(path: Path) -> None:
    """Puts a file, or a folder's list of names, on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
