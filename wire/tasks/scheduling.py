"""A sender's say in when a task runs: its priority and its deadline."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from posthouse.wire.a2a.metadata import SCHEDULING
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.codec import Shape, decode
from posthouse.wire.errors import Invalid

MAX_DEADLINE_SECONDS = 10 * 365 * 24 * 3600
DeadlineSeconds = Annotated[float, Meta(gt=0, le=MAX_DEADLINE_SECONDS)]


class Priority(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"


# A task joins the queue as if it had come this much later. So low priority waits longer, but never for ever.
QUEUE_DELAY_MS = {Priority.LOW: 600_000, Priority.NORMAL: 0, Priority.HIGH: -600_000}


class Scheduling(Shape, forbid_unknown_fields=True, omit_defaults=True):
    priority: Priority = Priority.NORMAL
    # The task fails if it has not ended this long after it was sent.
    deadline_seconds: DeadlineSeconds | None = None


UNSCHEDULED = Scheduling()


def read_scheduling(request: SendRequest) -> Scheduling:
    given = request.message.metadata.get(SCHEDULING) or request.metadata.get(SCHEDULING)
    try:
        return decode(given, Scheduling) if given else UNSCHEDULED
    except Invalid as error:
        raise Invalid(f"in the metadata {SCHEDULING}: {error}") from None
