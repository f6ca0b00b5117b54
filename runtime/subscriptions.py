"""Events from an actor to readers that must never hold it up."""

from typing import Generic, Self, TypeVar

import trio

Event = TypeVar("Event")


class Signal:
    """A flag that can be awaited, cleared and set again."""

    __slots__ = ("_event",)

    def __init__(self) -> None:
        self._event = trio.Event()

    def set(self) -> None:
        self._event.set()

    def clear(self) -> None:
        if self._event.is_set():
            self._event = trio.Event()

    async def wait(self) -> None:
        await self._event.wait()


class Dropped(Exception):
    """The reader fell too far behind, or its actor restarted. It can subscribe again."""


class Subscription(Generic[Event]):
    """One reader's bounded backlog.

    The reader makes it, in a `with` block, and passes it in a message; the handler attaches it with
    `change.after(topic.attach, subscription)`. The handler's reply is then a snapshot that the events follow exactly.
    """

    __slots__ = ("_capacity", "_changed", "_pending", "_weight", "closed", "topic")

    def __init__(self, capacity: float) -> None:
        self._capacity = capacity
        self._pending: list[Event] = []
        self._weight = 0
        self._changed = Signal()
        self.closed = False
        self.topic: Topic[Event] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def push(self, event: Event, weight: int = 1) -> None:
        """Adds an event. The one that crosses the capacity still fits, so no single event is too large."""
        if self._weight >= self._capacity:
            self._pending.clear()
            self.close()
        if not self.closed:
            self._pending.append(event)
            self._weight += weight
            self._changed.set()

    async def take(self) -> list[Event]:
        """Waits for events and returns all that are pending. Raises `Dropped` when no more can come."""
        await self._changed.wait()
        if not self._pending:
            raise Dropped
        if not self.closed:
            self._changed.clear()
        events, self._pending, self._weight = self._pending, [], 0
        return events

    def close(self) -> None:
        self.closed = True
        self._changed.set()
        if self.topic is not None:
            self.topic.readers.discard(self)


class Topic(Generic[Event]):
    __slots__ = ("readers",)

    def __init__(self) -> None:
        self.readers: set[Subscription[Event]] = set()

    def attach(self, subscription: Subscription[Event]) -> None:
        if not subscription.closed:
            subscription.topic = self
            self.readers.add(subscription)

    def publish(self, event: Event, weight: int = 1) -> None:
        for reader in tuple(self.readers):
            reader.push(event, weight)

    def close(self) -> None:
        for reader in tuple(self.readers):
            reader.close()
