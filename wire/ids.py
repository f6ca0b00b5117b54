"""Identifiers, tokens, and names as people type them."""

import base64
import hashlib
import re
import secrets
import unicodedata

from posthouse.wire.errors import Invalid

RESERVED_HANDLES = frozenset(
    {"www", "app", "api", "docs", "content", "status", "admin", "mail", "blog"}
    | {"help", "support", "auth", "login", "agent", "demo", "cdn", "static"}
)
_HANDLE = re.compile(r"[a-z0-9][a-z0-9-]{1,39}")
_EMAIL = re.compile(r"[^@\s<>,;\"\x00-\x1f]+@[^@\s<>,;\"\x00-\x1f]+")
MAX_EMAIL_LENGTH = 254


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def new_token(prefix: str) -> str:
    return prefix + secrets.token_urlsafe(32)


def token_hash(token: str) -> bytes:
    """Tokens are long and random, so a fast hash protects them."""
    return hashlib.sha256(token.encode(errors="replace")).digest()


def pkce_challenge(verifier: str) -> str:
    """The S256 method of RFC 7636."""
    return base64.urlsafe_b64encode(token_hash(verifier)).decode().rstrip("=")


def as_uuid(sixteen_bytes: bytes) -> str:
    """Spells 122 of the bits as a version 4 UUID, which some agents and clients insist on."""
    digits = sixteen_bytes.hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{'89ab'[sixteen_bytes[8] >> 6]}{digits[17:20]}-{digits[20:]}"


def fold(name: str) -> str:
    """The form in which handles, workspace names and emails are compared."""
    return unicodedata.normalize("NFC", name).strip().lower()


def fold_handle(handle: str) -> str:
    return fold(unicodedata.normalize("NFKC", handle)).removeprefix("@")


def new_handle(typed: str, noun: str = "handle") -> str:
    handle = fold_handle(typed)
    if not _HANDLE.fullmatch(handle):
        raise Invalid(f"a {noun} has 2 to 40 letters (a-z), digits and hyphens, and does not start with a hyphen")
    if handle in RESERVED_HANDLES:
        raise Invalid(f"the {noun} {handle} is reserved")
    return handle


def handle_stem(name: str) -> str:
    """As much of a name as a handle can spell, with room left for a suffix. May be empty."""
    unaccented = unicodedata.normalize("NFKD", fold(name)).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "-", unaccented)[:32].strip("-")


def new_email(typed: str) -> str:
    email = fold(typed)
    if len(email) > MAX_EMAIL_LENGTH or not _EMAIL.fullmatch(email):
        raise Invalid("an email address looks like name@example.com")
    return email
