"""Sessions, API keys and address tokens. Only their hashes are stored."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity.principals import Role, Via


class Credential(Row):
    id: str
    via: Via
    token_hash: bytes
    prefix: str
    label: str
    created_ms: int
    address_id: str
    workspace_id: str | None = None
    role: Role | None = None
    expires_ms: int | None = None
    used_ms: int | None = None


CREDENTIALS = Table("credentials", Credential)


def by_hash(db: Db, token_hash: bytes) -> Credential | None:
    return CREDENTIALS.one(db, "WHERE token_hash = ?", token_hash)


def delete_expired(address_id: str, now_ms: int) -> Write:
    return Write("DELETE FROM credentials WHERE address_id = ? AND expires_ms <= ?", (address_id, now_ms))


def of_address(db: Db, address_id: str, via: Via) -> list[Credential]:
    return CREDENTIALS.all(db, "WHERE address_id = ? AND via = ? ORDER BY created_ms, rowid", address_id, via)


def count(db: Db, address_id: str, via: Via) -> int:
    return int(db.value("SELECT count(*) FROM credentials WHERE address_id = ? AND via = ?", address_id, via))


def note_use(credential_id: str, now_ms: int) -> Write:
    return Write("UPDATE credentials SET used_ms = ? WHERE id = ?", (now_ms, credential_id))


def delete_all(address_id: str) -> Write:
    return Write("DELETE FROM credentials WHERE address_id = ?", (address_id,))


def delete_sessions(address_id: str, but_id: str | None = None) -> Write:
    sql = "DELETE FROM credentials WHERE address_id = ? AND via = ? AND id IS NOT ?"
    return Write(sql, (address_id, Via.SESSION, but_id))


def delete_keys(address_id: str, workspace_id: str) -> Write:
    return Write("DELETE FROM credentials WHERE address_id = ? AND workspace_id = ?", (address_id, workspace_id))


_MADE_BY = (
    " FROM token_makers JOIN credentials ON credentials.id = token_makers.credential_id"
    " JOIN addresses ON addresses.id = credentials.address_id"
    " WHERE token_makers.person_id = ?1 AND (?2 IS NULL OR addresses.workspace_id = ?2)"
)


def note_maker(credential_id: str, person_id: str) -> Write:
    return Write("INSERT INTO token_makers VALUES (?, ?)", (credential_id, person_id))


def agents_with_tokens_made_by(db: Db, person_id: str) -> list[str]:
    """Their handles."""
    return [handle for (handle,) in db.rows(f"SELECT DISTINCT handle {_MADE_BY} ORDER BY handle", person_id, None)]


def delete_tokens_made_by(person_id: str, workspace_id: str | None = None) -> Write:
    """Agents' tokens, in one workspace or in all."""
    return Write(f"DELETE FROM credentials WHERE id IN (SELECT credentials.id {_MADE_BY})", (person_id, workspace_id))
