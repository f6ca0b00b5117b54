"""The hosted address API's shapes and errors, spelled as its contract spells them."""

import re
from enum import StrEnum

import msgspec

from posthouse.wire.errors import Conflict, Forbidden, Invalid, Refusal, Unauthenticated
from posthouse.wire.ids import RESERVED_HANDLES, fold

REALM = "a2a.exposed"
_NAME = re.compile(r"[a-z0-9][a-z0-9-]{2,30}[a-z0-9]")


class WrongShape(Forbidden):
    """Says no more than that, to a page on another site."""


class NotSignedIn(Unauthenticated):
    code = "UNAUTHORIZED"

    def __init__(self, public_url: str) -> None:
        super().__init__(f"Sign in at {public_url}/app and send the session cookie.")
        self.docs = f"{public_url}/openapi.json"


class InvalidName(Invalid):
    code = "INVALID_NAME"

    def __init__(self) -> None:
        super().__init__("Send a `name` of 4-32 letters, numbers and hyphens. Start and end with a letter or a number.")


class ReservedName(Invalid):
    code = "RESERVED_NAME"


class AtLimit(Forbidden):
    code = "LIMIT"


class Taken(Conflict):
    code = "TAKEN"


class TenantError(msgspec.Struct, omit_defaults=True):
    error: str
    error_description: str = ""
    docs: str = ""

    @classmethod
    def of(cls, refusal: Refusal) -> "TenantError":
        return cls(refusal.code.lower(), str(refusal), refusal.docs if isinstance(refusal, NotSignedIn) else "")


class TenantStatus(StrEnum):
    ACTIVE = "active"
    SUSPENDED = "suspended"


class NewTenant(msgspec.Struct):
    name: str


class CreatedTenant(msgspec.Struct):
    tenant: str
    id: str
    status: TenantStatus
    region: str
    public_url: str
    owner_token: str
    # An address is served from the store that it is made in, so there is no copy to push or to fall behind.
    version: int = 1
    pushed: bool = True


class Tenant(msgspec.Struct):
    id: str
    name: str
    status: TenantStatus
    public_url: str
    version: int = 1


class TenantList(msgspec.Struct):
    tenants: list[Tenant]


def tenant_name(typed: str) -> str:
    name = fold(typed)
    if not _NAME.fullmatch(name):
        raise InvalidName
    if name in RESERVED_HANDLES:
        raise ReservedName(f"The name {name} is reserved.")
    return name
