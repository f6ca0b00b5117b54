import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

from posthouse.storage.store import open_store


def test_an_old_token_counts_as_made_by_its_agents_owner_and_by_every_admin(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "posthouse.db")) as db, db:
        workspace_id, founder_id = db.execute(
            "SELECT workspace_id, owner_id FROM addresses WHERE handle = 'busy'"
        ).fetchone()
        for name, role in (("admin", "admin"), ("keeper", "member"), ("bystander", "member")):
            db.execute("INSERT INTO people VALUES (?1, ?1, NULL, 1, 0, 0, NULL)", (name,))
            db.execute("INSERT INTO memberships VALUES (?1, ?2, ?1, ?3, 0)", (name, workspace_id, role))
        db.execute("UPDATE addresses SET owner_id = 'keeper' WHERE handle = 'busy'")
    with open_store(tmp_path) as store:
        sql = (
            "SELECT person_id FROM token_makers JOIN credentials ON credentials.id = credential_id"
            " JOIN addresses ON addresses.id = address_id WHERE handle = ?"
        )
        assert set(store.reader.rows(sql, "busy")) == {(founder_id,), ("admin",), ("keeper",)}
        assert set(store.reader.rows(sql, "idle")) == {(founder_id,), ("admin",)}
        assert store.reader.rows(sql, "alice") == []
