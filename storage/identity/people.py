"""People, workspaces and memberships."""

import msgspec

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity.principals import Role


class Person(Row):
    id: str
    email: str
    password_hash: str | None
    verified: bool
    operator: bool
    created_ms: int
    disabled_ms: int | None = None


class OutsideIdentity(Row):
    id: str
    provider: str
    person_id: str
    email: str


class Workspace(Row):
    id: str
    slug: str
    name: str
    created_ms: int
    max_addresses: int | None = None
    max_members: int | None = None
    max_tasks_per_min: int | None = None


class Membership(Row):
    id: str
    workspace_id: str
    person_id: str
    role: Role
    created_ms: int


PEOPLE = Table("people", Person)
IDENTITIES = Table("identities", OutsideIdentity)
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


def identities_of(db: Db, person_id: str) -> list[OutsideIdentity]:
    return IDENTITIES.all(db, "WHERE person_id = ? ORDER BY id", person_id)


def memberships_of(db: Db, person_id: str) -> list[Membership]:
    return MEMBERSHIPS.all(db, "WHERE person_id = ? ORDER BY created_ms, rowid", person_id)


def places(db: Db, person_id: str) -> list[tuple[Workspace, Role]]:
    """The person's workspaces, oldest membership first."""
    memberships = memberships_of(db, person_id)
    return [(workspace, one.role) for one in memberships if (workspace := WORKSPACES.get(db, one.workspace_id))]


def members(db: Db, workspace_id: str) -> list[Membership]:
    return MEMBERSHIPS.all(db, "WHERE workspace_id = ? ORDER BY created_ms, rowid", workspace_id)


def count_members(db: Db, workspace_id: str, role: Role | None = None) -> int:
    sql = "SELECT count(*) FROM memberships WHERE workspace_id = ?1 AND (?2 IS NULL OR role = ?2)"
    return int(db.value(sql, workspace_id, role))


class PersonProfile(Row):
    """A person with the names of their address."""

    id: str
    email: str
    verified: bool
    operator: bool
    disabled: bool
    handle: str
    display_name: str
    created_ms: int


_PROFILE = "people.id, email, verified, operator, disabled_ms IS NOT NULL, handle, display_name, people.created_ms"
_WITH_ADDRESSES = "people JOIN addresses ON owner_id = people.id AND kind = 'human'"


def profiles(db: Db) -> list[PersonProfile]:
    rows = db.rows(f"SELECT {_PROFILE} FROM {_WITH_ADDRESSES} ORDER BY handle")
    return msgspec.convert(rows, list[PersonProfile], strict=False)


def roster(db: Db, workspace_id: str) -> list[tuple[PersonProfile, Role]]:
    rows = db.rows(
        f"SELECT {_PROFILE}, role FROM {_WITH_ADDRESSES} JOIN memberships ON person_id = people.id"
        " WHERE memberships.workspace_id = ? ORDER BY handle",
        workspace_id,
    )
    return msgspec.convert([(row[:-1], row[-1]) for row in rows], list[tuple[PersonProfile, Role]], strict=False)
