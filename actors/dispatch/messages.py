"""What an address can be told."""

from posthouse.runtime.actor import ActorMessage
from posthouse.runtime.subscriptions import Subscription
from posthouse.wire.dispatch.tunnel import FromNode, Hello

Link = Subscription[FromNode]


class Connect(ActorMessage[None]):
    hello: Hello
    link: Link


class Disconnect(ActorMessage[None]):
    worker_id: str
    link: Link
    for_good: bool


class WatchQueue(ActorMessage[None]):
    """The subscription hears whenever a task may have joined the queue."""

    subscription: Subscription[None]


class EndpointChanged(ActorMessage[None]):
    """Durable: the endpoint is new or gone, or the address has been suspended or reinstated."""


class EndpointWorkerEnded(ActorMessage[None]):
    pass


class Sweep(ActorMessage[None]):
    pass
