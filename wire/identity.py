"""Who is calling."""

from enum import StrEnum
from typing import Annotated

import msgspec

Name = Annotated[str, msgspec.Meta(max_length=200)]


class Role(StrEnum):
    """In rising order."""

    VIEWER = "viewer"
    MEMBER = "member"
    ADMIN = "admin"
    OWNER = "owner"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {role: rank for rank, role in enumerate(Role)}


class Access(StrEnum):
    PUBLIC = "public"
    WORKSPACE = "workspace"
    CONNECTIONS = "connections"


class AddressKind(StrEnum):
    AGENT = "agent"
    HUMAN = "human"


class ConnectionStatus(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    DECLINED = "declined"
    BLOCKED = "blocked"


class Via(StrEnum):
    """The kind of credential that a caller showed."""

    ANONYMOUS = "anonymous"
    SESSION = "session"
    API_KEY = "api_key"
    ADDRESS_TOKEN = "address_token"
    MERCHANT_KEY = "merchant_key"
    OPERATOR_SOCKET = "operator_socket"


class Principal(msgspec.Struct, frozen=True):
    """A caller, whatever the credential."""

    via: Via
    credential_id: str | None = None
    # The address that the caller sends from: an agent's, or a person's own.
    address_id: str | None = None
    handle: str | None = None
    workspace_id: str | None = None
    # Set only for people. An agent never acts as its owner.
    person_id: str | None = None
    role: Role | None = None
    operator: bool = False
    merchant_id: str | None = None
    scopes: frozenset[str] = frozenset()

    def has_role(self, role: Role) -> bool:
        return self.role is not None and self.role.rank >= role.rank


ANONYMOUS = Principal(Via.ANONYMOUS)
LOCAL_OPERATOR = Principal(Via.OPERATOR_SOCKET, operator=True)
