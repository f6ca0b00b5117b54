"""People, workspaces and memberships."""

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity import Role


class Person(Row):
    id: str
    email: str
    password_hash: str | None
    verified: bool
    operator: bool
    created_ms: int


class Workspace(Row):
    id: str
    slug: str
    name: str
    created_ms: int


class Membership(Row):
    id: str
    workspace_id: str
    person_id: str
    role: Role
    created_ms: int


PEOPLE = Table("people", Person)
WORKSPACES = Table("workspaces", Workspace)
MEMBERSHIPS = Table("memberships", Membership)


def anyone(db: Db) -> bool:
    return db.value("SELECT 1 FROM people LIMIT 1") is not None


def by_email(db: Db, email: str) -> Person | None:
    return PEOPLE.one(db, "WHERE email = ?", email)


def workspace_by_slug(db: Db, slug: str) -> Workspace | None:
    return WORKSPACES.one(db, "WHERE slug = ?", slug)


def membership(db: Db, person_id: str, workspace_id: str | None) -> Membership | None:
    """With no workspace named, the person's oldest membership."""
    return MEMBERSHIPS.one(
        db,
        "WHERE person_id = ?1 AND (?2 IS NULL OR workspace_id = ?2) ORDER BY created_ms, rowid LIMIT 1",
        person_id,
        workspace_id,
    )


def workspace_ids(db: Db, person_id: str) -> frozenset[str]:
    return frozenset(row[0] for row in db.rows("SELECT workspace_id FROM memberships WHERE person_id = ?", person_id))
