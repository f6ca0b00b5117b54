"""A process that dies at each step of starting, upgrading, backing up and restoring."""

import itertools
import os
import resource
import shutil
import signal
import sys
import tarfile
import traceback
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from posthouse.storage.backup import back_up
from posthouse.storage.connection import StoreRefused
from posthouse.storage.folder import DATABASE_NAME, KEY_NAME
from posthouse.storage.restore import restore
from posthouse.storage.store import open_store

FILE_EVENTS = ("open", "os.rename", "os.mkdir", "os.rmdir", "os.remove", "os.link", "os.chmod")


def dies(action, is_due):
    """Runs `action` in a child, which is killed once `is_due(step)`. A step is a file operation or an SQL statement."""
    if (child := os.fork()) == 0:

        def step(name):
            if is_due(name):
                os.kill(os.getpid(), signal.SIGKILL)

        def trace(connection):
            connection.trace_v2(apsw.SQLITE_TRACE_STMT, lambda event: step(event["sql"]))

        try:
            apsw.connection_hooks.append(trace)
            sys.addaudithook(lambda event, _: event in FILE_EVENTS and step(event))
            action()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL, -signal.SIGXFSZ)
    return code != 0


def at(count, *steps):
    """Due at the `count`th of the steps that start with one of these words."""
    seen = itertools.count(1)
    return lambda step: step.lstrip().startswith(steps) and next(seen) == count


def while_copying(step):
    """Has the kernel end the process once a file that it writes has 64 KiB."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if step.startswith("VACUUM"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))


def start(folder):
    with open_store(folder):
        pass


def make_node(folder, name, rows=1):
    with open_store(folder) as store:
        store.writer.connection.execute("CREATE TABLE things (name TEXT, body BLOB) STRICT")
        with store.writer.connection as connection:
            connection.executemany("INSERT INTO things VALUES (?, randomblob(2000))", [(name,)] * rows)
    (folder / "files").mkdir()
    (folder / "files/name").write_text(name)
    return folder


def name_in(folder):
    with open_store(folder, create=False) as store:
        name = store.reader.value("SELECT name FROM things")
    assert (folder / "files/name").read_text() == name
    return name


def test_a_first_start_that_is_killed_anywhere_starts_the_next_time(tmp_path):
    had_key = 0
    for count in itertools.count(1):
        folder = tmp_path / str(count)
        if not dies(lambda: start(folder), at(count, "os.", "INSERT INTO node", "RELEASE")):  # noqa: B023
            break
        had_key += any(folder.glob(f"{KEY_NAME}*"))
        start(folder)
        start(folder)
    assert had_key >= 3


def test_an_upgrade_that_is_killed_anywhere_leaves_the_old_format_or_the_new_and_no_half_snapshot(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "upgrade/format-1.tar.gz") as tar:
        tar.extractall(tmp_path / "old", filter="data")
    (original,) = (path.parent for path in (tmp_path / "old").rglob(DATABASE_NAME))

    def read(path):
        with closing(apsw.Connection(str(path))) as db:
            return db.pragma("user_version"), db.execute("SELECT count(*) FROM tasks").get, db.pragma("quick_check")

    before, formats = read(original / DATABASE_NAME), set()
    for count in itertools.count():
        folder = shutil.copytree(original, tmp_path / str(count))
        is_due = while_copying if count == 0 else at(count, "os.rename", "os.rmdir", "DROP TRIGGER", "RELEASE")
        died = dies(lambda: start(folder), is_due)  # noqa: B023
        snapshot = folder / f"{DATABASE_NAME}.format-1"
        formats.add(read(folder / DATABASE_NAME)[0])
        assert not snapshot.exists() or read(snapshot) == before
        start(folder)
        assert read(snapshot) == before and read(folder / DATABASE_NAME)[1:] == before[1:]
        assert not [*folder.glob(".*")] and snapshot.stat().st_mode & 0o077 == 0
        if not died:
            break
    assert count > 4 and len(formats) == 2


def test_a_restore_that_is_killed_anywhere_leaves_all_of_the_old_or_all_of_the_new(tmp_path):
    archive, original, outcomes = tmp_path / "backup", make_node(tmp_path / "old", "old"), []
    back_up(make_node(tmp_path / "new", "new"), archive)
    for count in itertools.count(1):
        folder = shutil.copytree(original, tmp_path / str(count))
        died = dies(lambda: restore(archive, folder), at(count, "os.rename", "os.rmdir"))  # noqa: B023
        if count % 2:  # The start that finishes the restore is killed too.
            dies(lambda: start(folder), at(2, "os.rename"))  # noqa: B023
        outcomes.append(name_in(folder))
        assert [name_in(former) for former in folder.glob("before-restore-*")] == ["old"] * (outcomes[-1] == "new")
        assert not [*folder.glob(".*")]
        if not died:
            break
    assert outcomes == ["old"] + ["new"] * (count - 1) and count > 8


def test_a_half_restored_folder_is_not_backed_up(tmp_path):
    folder, archive = make_node(tmp_path / "data", "old"), tmp_path / "backup"
    back_up(folder, archive)
    assert dies(lambda: restore(archive, folder), at(3, "os.rename"))
    with pytest.raises(StoreRefused, match="has not finished"):
        back_up(folder, tmp_path / "second")


@pytest.mark.parametrize("is_due", [while_copying, at(1, "SELECT key_check"), at(1, "os.link")])
def test_a_backup_that_is_killed_leaves_no_copy(tmp_path, is_due):
    folder, target = make_node(tmp_path / "data", "old", rows=5000), tmp_path / "backups"
    target.mkdir()
    assert dies(lambda: back_up(folder, target / "backup"), is_due)
    # While it copies, SQLite keeps a journal that is only a header.
    assert all(path.name.endswith("-journal") and path.stat().st_size <= 4096 for path in target.iterdir())


def test_a_backup_works_where_every_file_needs_a_name(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE")
    back_up(make_node(tmp_path / "data", "old"), tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "copy")
    assert sorted(os.listdir(tmp_path)) == ["backup", "copy", "data"] and name_in(tmp_path / "copy") == "old"


def test_only_the_owner_of_a_folder_may_use_it(tmp_path, monkeypatch):
    folder, archive = make_node(tmp_path / "data", "old"), tmp_path / "backup"
    back_up(folder, archive)
    (folder / "lock").unlink()
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    for use in (lambda: start(folder), lambda: restore(archive, folder), lambda: back_up(folder, tmp_path / "other")):
        with pytest.raises(StoreRefused, match="run this as that user"):
            use()
    assert sorted(tmp_path.rglob("*")) == before
