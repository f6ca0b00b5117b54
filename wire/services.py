"""Metered services: the catalog, and the life of a call."""

from enum import StrEnum
from typing import Annotated, Any

from msgspec import Meta, Raw, to_builtins

from posthouse.wire.codec import Shape
from posthouse.wire.errors import Refusal
from posthouse.wire.ledger.accounts import Id
from posthouse.wire.ledger.ledger import HoldStatus
from posthouse.wire.ledger.money import Uc

Name = Annotated[str, Meta(max_length=100)]


class CallStatus(StrEnum):
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    # Nothing was done, so the same key may try again.
    FAILED = "failed"
    # The provider never said, and asking again is no longer safe.
    UNKNOWN = "unknown"


# A call leaves PENDING once, and its hold ends with it.
CALL_ENDS = {
    CallStatus.SUCCEEDED: HoldStatus.CAPTURED,
    CallStatus.FAILED: HoldStatus.RELEASED,
    CallStatus.UNKNOWN: HoldStatus.RELEASED,
}


class ProviderError(Refusal):
    code, status = "PROVIDER_ERROR", 502


class InDoubt(ProviderError):
    """The provider may or may not have acted."""


class NeverKnown(ProviderError):
    code = "OUTCOME_UNKNOWN"


class NewCall(Shape):
    service: Name
    action: Name
    input: dict[str, Any] = {}
    max_amount_uc: Annotated[Uc | None, Meta(description="Refuses the call if its price is higher.")] = None

    def __post_init__(self) -> None:
        # So that a retry is the same request in whatever order its fields come.
        self.input = to_builtins(self.input, order="sorted")


class OwnersCall(NewCall, kw_only=True):
    agent_id: Id


class CallError(Shape):
    code: str
    message: str


class CallView(Shape):
    id: str
    agent_id: str
    service: str
    action: str
    status: CallStatus
    price_uc: Uc
    captured_uc: Uc
    result: Raw
    # While the call is pending, why its last try settled nothing.
    error: CallError | None
    created_at: str


class ConnectorView(Shape):
    service: str
    configured: bool
    updated_at: str | None


class ActionView(Shape):
    id: str
    description: str
    price_uc: Uc
    price_usd: str
    input_schema: dict[str, Any]


class ServiceView(Shape):
    id: str
    name: str
    description: str
    available: bool
    detail: str
    # Null for a service that needs none.
    connector: ConnectorView | None
    actions: list[ActionView]


class ServiceCatalog(Shape):
    services: list[ServiceView]
