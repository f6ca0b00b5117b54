"""What an address can be told."""

from posthouse.runtime.actor import ActorMessage
from posthouse.runtime.subscriptions import Subscription
from posthouse.wire.dispatch.tunnel import Availability, FromNode, Hello


class WorkerLink(Subscription[FromNode]):
    """The frames on their way to one connection of a worker."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        # By task, the large deliveries that the node holds in memory for this connection, or is about to.
        self.large_bytes: dict[str, int] = {}


class Connect(ActorMessage[None]):
    hello: Hello
    link: WorkerLink


class Disconnect(ActorMessage[None]):
    worker_id: str
    link: WorkerLink
    for_good: bool
    said_goodbye: bool


class SetAvailability(ActorMessage[None]):
    worker_id: str
    link: WorkerLink
    availability: Availability


class LinkHasRoom(ActorMessage[None]):
    """Large deliveries have left the node."""


class WatchQueue(ActorMessage[None]):
    """The subscription hears whenever a task may have joined the queue."""

    subscription: Subscription[None]


class EndpointChanged(ActorMessage[None]):
    """Durable: the endpoint is new or gone, or the address has been suspended or reinstated."""


class EndpointWorkerEnded(ActorMessage[None]):
    pass


class Sweep(ActorMessage[None]):
    pass
