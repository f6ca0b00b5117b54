"""Sessions, API keys and address tokens. Only their hashes are stored."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity import Role, Via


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


CREDENTIALS = Table("credentials", Credential)


def by_hash(db: Db, token_hash: bytes) -> Credential | None:
    return CREDENTIALS.one(db, "WHERE token_hash = ?", token_hash)


def delete_expired(address_id: str, now_ms: int) -> Write:
    return Write("DELETE FROM credentials WHERE address_id = ? AND expires_ms <= ?", (address_id, now_ms))
