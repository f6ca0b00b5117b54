"""What an address can be told."""

import msgspec

from posthouse.runtime.actor import Message
from posthouse.runtime.subscriptions import Subscription
from posthouse.wire.tunnel import FromNode, Hello

Link = Subscription[FromNode]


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


class Sweep(Message[None]):
    pass


class Presence(msgspec.Struct):
    sessions: int
    capacity: int
    in_flight: int


class GetPresence(Message[Presence]):
    pass
