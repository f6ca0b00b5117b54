"""What the tasks subject is told when an address or a peer is gone."""

from posthouse.runtime.actor import ActorMessage


class EndOrphanedTasks(ActorMessage[None]):
    """Cancels the open tasks that it sent or received. The key is its id."""

    handle: str
