"""What a task tells its address's dispatcher, and what may be asked of that dispatcher about its workers."""

import msgspec

from posthouse.runtime.actor import ActorMessage
from posthouse.wire.dispatch.tunnel import FromNode

# The node's own worker for an endpoint keeps its id across restarts, and with it its leases. No tunnel can take this
# id, which is too short for a hello on the wire.
ENDPOINT_WORKER = "endpoint"


# Whoever pulls with the address's token. It has no connection to watch, so each task times such a lease itself.
PULL_WORKER = "puller"


class Lease(msgspec.Struct):
    worker_id: str
    attempt: int
    # A task that waits on one that it delegated keeps its lease, but frees its slot and stops its clock.
    busy: bool
    heard_ms: int


class TaskUpdate(ActorMessage[None]):
    """From a task, after a commit: where it now stands, and what its worker must hear."""

    task_id: str
    queued: bool
    lease: Lease | None
    answers_offer: bool
    frames: list[tuple[str, FromNode]]


class Presence(msgspec.Struct):
    sessions: int
    capacity: int
    in_flight: int


class GetPresence(ActorMessage[Presence]):
    pass
