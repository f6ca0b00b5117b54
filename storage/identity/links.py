"""One-time tokens. Only their hashes are stored."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class LinkRow(Row):
    id: str
    token_hash: bytes
    purpose: str
    subject: str
    terms: bytes
    created_ms: int
    expires_ms: int


LINKS = Table("links", LinkRow)


def by_hash(db: Db, token_hash: bytes) -> LinkRow | None:
    return LINKS.one(db, "WHERE token_hash = ?", token_hash)


def live(db: Db, subject: str, purpose: str, now_ms: int) -> list[LinkRow]:
    clauses = "INDEXED BY links_by_subject WHERE subject = ? AND purpose = ? AND expires_ms > ? ORDER BY rowid"
    return LINKS.all(db, clauses, subject, purpose, now_ms)


def spend(link: LinkRow) -> Write:
    """The change fails unless the link was still there."""
    return Write("DELETE FROM links WHERE id = ?", (link.id,), must_change=True)


def revoke(subject: str, purpose: str | None = None) -> Write:
    return Write("DELETE FROM links WHERE subject = ?1 AND (?2 IS NULL OR purpose = ?2)", (subject, purpose))


def delete_some_expired(before_ms: int) -> Write:
    return Write("DELETE FROM links WHERE id IN (SELECT id FROM links WHERE expires_ms < ? LIMIT 8)", (before_ms,))
