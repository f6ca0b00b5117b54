"""Requests to pair, and the peers that they became. Only hashes of codes and tokens are stored."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.identity.pairing import PairingState


class Pairing(Row):
    id: str
    address_id: str
    code_hash: bytes
    user_code: str
    approval_id: str
    state: PairingState
    expires_ms: int
    client_id: str
    name: str
    card_url: str
    origin: str
    replaces: bytes | None


class Peer(Row):
    id: str
    address_id: str
    label: str
    token_hash: bytes | None
    name: str
    card_url: str
    created_ms: int
    used_ms: int | None = None


PAIRINGS = Table("pairings", Pairing)
PEERS = Table("peers", Peer)


def by_code_hash(db: Db, code_hash: bytes) -> Pairing | None:
    return PAIRINGS.one(db, "WHERE code_hash = ?", code_hash)


def by_user_code(db: Db, user_code: str) -> Pairing | None:
    return PAIRINGS.one(db, "WHERE user_code = ?", user_code)


def pending(db: Db, address_id: str) -> list[Pairing]:
    return PAIRINGS.all(db, "WHERE address_id = ? AND state = ? ORDER BY expires_ms", address_id, PairingState.PENDING)


def peer_by_hash(db: Db, token_hash: bytes) -> Peer | None:
    return PEERS.one(db, "WHERE token_hash = ?", token_hash)


def peer_by_label(db: Db, address_id: str, label: str) -> Peer | None:
    return PEERS.one(db, "WHERE address_id = ? AND label = ?", address_id, label)


def count_labels(db: Db, address_id: str, stem: str) -> int:
    """Of `stem` and whatever starts with `stem-`, since a full stop is the character after a hyphen."""
    sql = "SELECT count(*) FROM peers WHERE address_id = ? AND label >= ? AND label < ?"
    return int(db.value(sql, address_id, stem, f"{stem}."))


def peers_of(db: Db, address_id: str, after: str, limit: int) -> list[Peer]:
    clauses = "WHERE address_id = ? AND label > ? AND token_hash IS NOT NULL ORDER BY label LIMIT ?"
    return PEERS.all(db, clauses, address_id, after, limit)


def note_use(peer_id: str, now_ms: int) -> Write:
    return Write("UPDATE peers SET used_ms = ? WHERE id = ?", (now_ms, peer_id))
