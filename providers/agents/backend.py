"""What a worker needs from an agent, however it is reached."""

from collections.abc import Awaitable, Callable
from typing import Protocol
from uuid import uuid4

from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Author, Event, Message, Part, Status, StatusUpdate
from posthouse.wire.tunnel import Deliver

# Waits only when the node is far behind.
Emit = Callable[[Event], Awaitable[None]]


class AgentFailed(Exception):
    """Fails the task. Its sender reads the message, so it names the cause and no private URL."""


class Backend(Protocol):
    async def card(self) -> Card:
        """Raises `AgentFailed` while there is none to be had."""

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        """Runs one turn, emitting updates or one message, until the task ends or asks something.

        Cancellation means that the turn no longer counts.
        """

    async def cancel(self, agent_task_id: str) -> None:
        """Cancels a task that the agent has named in its updates."""


def status(state: State, text: str = "") -> Event:
    message = Message(str(uuid4()), Author.AGENT, [Part(text=text)]) if text else None
    return Event(status_update=StatusUpdate(Status(state, message)))
