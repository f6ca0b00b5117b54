"""Models and APIs that the operator has added, and what a call of one costs."""

import math
from decimal import Decimal
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from posthouse.wire.codec import Shape
from posthouse.wire.errors import Refusal
from posthouse.wire.ledger.money import Uc

# Starts the id of a call, of its hold and of its reservation.
CALL_PREFIX = "gwc"
OUTPUT_CAP_HEADER, CALL_HEADER = "Posthouse-Output-Cap", "Posthouse-Call"
# A reply that is cut shorter than this is seldom worth its price.
LEAST_OUTPUT_CAP = 1024


class ServiceFormat(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"
    HTTP = "http"


class OverBudget(Refusal):
    code, status = "OVER_BUDGET", 402


class NoPrice(Refusal):
    code, status = "NO_PRICE", 400


class NodeKeyRefused(Refusal):
    code, status = "PROVIDER_KEY_REFUSED", 502


class CostBound(msgspec.Struct, frozen=True):
    """The most that a call can cost, for each output cap that it could be given."""

    fixed_uc: int
    # For one token of the cap, in all of the call's choices.
    output_uc: Decimal = Decimal(0)
    output_cap: int = 0
    # The range that the cap may be lowered into.
    lowest_cap: int = LEAST_OUTPUT_CAP
    highest_lowered_cap: int = 0

    def amount_uc(self, cap: int) -> int:
        return self.fixed_uc + math.ceil(self.output_uc * cap)

    @property
    def least_uc(self) -> int:
        can_lower = self.lowest_cap <= self.highest_lowered_cap
        return self.amount_uc(self.lowest_cap if can_lower else self.output_cap)

    def cap_within(self, room_uc: int) -> int | None:
        """The highest cap that this much pays for, or None if it pays for no useful one."""
        if self.amount_uc(self.output_cap) <= room_uc:
            return self.output_cap
        if self.least_uc > room_uc:
            return None
        return min(int((room_uc - self.fixed_uc) // self.output_uc), self.highest_lowered_cap)


class CallCost(msgspec.Struct, frozen=True, omit_defaults=True):
    """Cached tokens are among the input, and reasoning tokens among the output."""

    cost_uc: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False


class NewGatewayService(Shape, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=100)]
    format: ServiceFormat
    url: str
    key: Annotated[str, Meta(max_length=4000, description="The provider's key. Empty if it needs none.")] = ""
    key_header: Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]{0,100}$(?!\n)")] = ""
    prices: Annotated[list[Annotated[str, Meta(max_length=400)]], Meta(max_length=1000)] = []


class GatewayEntry(Shape):
    """What any caller may know of a service."""

    name: str
    format: ServiceFormat
    # Where a client's base URL points.
    base_url: str
    prices: list[str]


class GatewayCatalog(Shape):
    services: list[GatewayEntry]


class GatewayServiceView(Shape):
    name: str
    format: ServiceFormat
    url: str
    has_key: bool
    prices: list[str]
    updated_at: str


class GatewayServiceList(Shape):
    services: list[GatewayServiceView]


class GatewayCallView(Shape):
    id: str
    agent_id: str
    service: str
    model: str
    task_id: str | None
    created_at: str
    # Null while the call is under way.
    duration_ms: int | None
    cost_uc: Uc
    charged_uc: Uc
    refunded_uc: Uc
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    estimated: bool
    # Null unless the node lowered it.
    output_cap: int | None


class GatewayCallList(Shape):
    calls: list[GatewayCallView]
