"""What the operator's commands say to the node."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from posthouse.wire.codec import Shape
from posthouse.wire.identity.principals import Role

SOCKET_NAME = "operator.sock"


class PersonRequest(Shape):
    email: str
    handle: str
    password: str
    operator: bool = False
    workspace: str = ""
    role: Role = Role.MEMBER


class AddedPerson(Shape):
    id: str
    email: str
    handle: str
    operator: bool


class KeyRequest(Shape):
    email: str
    workspace: str = ""


class NewKey(Shape):
    key: str


class ListedPerson(Shape):
    id: str
    email: str
    handle: str
    verified: bool
    operator: bool
    disabled: bool
    roles: dict[str, Role]
    created_at: str


class Amendment(Shape):
    """A person is named by email or handle."""

    person: str
    operator: bool | None = None
    verified: bool | None = None
    password: str | None = None


class Disabling(Shape):
    person: str
    successor: str
    keep_tokens: bool = False


class Handover(Shape):
    """The agents that the successor now owns, and their new roles by workspace."""

    agents: list[str]
    roles: dict[str, Role]
    # The agents for which the person had made a token.
    made_tokens_for: list[str]


class Enabling(Shape):
    person: str


class Joining(Shape):
    person: str
    workspace: str
    role: Role


class InvitationRequest(Shape):
    email: str = ""
    workspace: str = ""
    role: Role = Role.MEMBER


class NewInvitation(Shape):
    # Only a path if no node is running to say where it is reached.
    url: str


class Suspension(Shape):
    handle: str
    suspended: bool


Quota = Annotated[int, Meta(ge=0, le=10**9)] | None


class Quotas(Shape):
    """Named after the columns that they set. None lifts a quota."""

    max_addresses: Quota | UnsetType = UNSET
    max_members: Quota | UnsetType = UNSET
    max_tasks_per_min: Quota | UnsetType = UNSET


class QuotaRequest(Shape):
    workspace: str
    quotas: Quotas
