"""What an address can be told."""

import msgspec

from posthouse.runtime.actor import Message
from posthouse.runtime.subscriptions import Subscription
from posthouse.wire.tunnel import FromNode, Hello

Link = Subscription[FromNode]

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


class Standing(Message[None]):
    """From a task, after a commit: where it now stands, and what its worker must hear."""

    task_id: str
    queued: bool
    lease: Lease | None
    answers_offer: bool
    frames: list[tuple[str, FromNode]]


class Connect(Message[None]):
    hello: Hello
    link: Link


class Disconnect(Message[None]):
    worker_id: str
    link: Link
    for_good: bool


class WatchQueue(Message[None]):
    """The subscription hears whenever a task may have joined the queue."""

    subscription: Subscription[None]


class EndpointChanged(Message[None]):
    """Durable: the endpoint is new or gone, or the address has been suspended or reinstated."""


class EndpointWorkerEnded(Message[None]):
    pass


class Sweep(Message[None]):
    pass


class Presence(msgspec.Struct):
    sessions: int
    capacity: int
    in_flight: int


class GetPresence(Message[Presence]):
    pass
