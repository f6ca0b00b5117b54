"""What the author of an actor writes: state, messages and handlers.

    class Counter(Actor):
        def __init__(self, key: str, db: Reader) -> None: ...     # loads its state

    class Add(Message[int]):
        amount: int

    @handler
    def add(counter: Counter, message: Add, change: Change) -> int: ...

A message type has exactly one handler, so it also names the kind of actor that receives it.
"""

import typing
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec

if TYPE_CHECKING:
    from posthouse.runtime.change import Change

Reply = TypeVar("Reply")


class ActorMessage(msgspec.Struct, Generic[Reply]):
    """A request to an actor, whose handler returns `Reply`.

    Durable messages and timers are stored under their class name, so renaming one takes a migration.
    """


class Actor:
    """State that one key owns. The constructor loads it; parameters after `key` are wired by type."""

    kind: ClassVar[str]
    mailbox_capacity: ClassVar[int] = 4096
    # Reads do not see what earlier messages of the same batch wrote. An actor that decides from reads sets this to 1.
    batch_limit: ClassVar[int] = 1024
    # The attributes that say nothing about the store, such as subscribers. They outlive the reload after a refusal.
    transient: ClassVar[tuple[str, ...]] = ()

    def __init__(self, key: str) -> None:
        self.key = key

    @classmethod
    def keys_to_resume(cls, *services: Any) -> Iterable[str]:
        """The actors of this kind that have work to do as soon as the system starts. Parameters are wired by type."""
        return ()

    def end_batch(self, change: "Change") -> None:
        """Runs after the last message of each batch, before the commit."""

    def linger_s(self) -> float:
        """How long to stay in memory with nothing to do. May be infinite."""
        return 30.0

    def close(self) -> None:
        """Lets go of subscribers. Runs when this instance retires, crashes or fails to commit."""


class Handler(NamedTuple):
    actor_type: type[Actor]
    message_type: type[ActorMessage[Any]]
    function: Callable[[Any, Any, "Change"], Any]


HANDLERS: dict[type[ActorMessage[Any]], Handler] = {}
HANDLERS_BY_NAME: dict[str, Handler] = {}

HandlerFunction = TypeVar("HandlerFunction", bound=Callable[[Any, Any, "Change"], Any])


def handler(function: HandlerFunction) -> HandlerFunction:
    """Registers `function(actor, message, change)` for the types in its annotations.

    A handler never waits. It may refuse at any point, by raising the system's refusal type: the actor is then reloaded
    from the store, and the rest of its batch is handled again. So a handler can run twice for one message, and
    whatever it does outside its actor must go through `change`.
    """
    actor_type, message_type, _, reply_type = typing.get_type_hints(function).values()
    name = message_type.__name__
    (promised,) = typing.get_args(message_type.__orig_bases__[0])
    if reply_type != (promised or type(None)):
        raise TypeError(f"{function.__name__} returns {reply_type}, but {name} promises {promised}")
    if name in HANDLERS_BY_NAME:
        raise TypeError(f"a message named {name} already has a handler")
    HANDLERS[message_type] = HANDLERS_BY_NAME[name] = Handler(actor_type, message_type, function)
    return function
