"""What a worker needs from an agent, however it is reached."""

from collections.abc import Awaitable, Callable
from typing import Protocol
from uuid import uuid4

import msgspec

from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Author, Event, Message, Part, Status, StatusUpdate
from posthouse.wire.dispatch.tunnel import Deliver

# Waits only when the node is far behind.
Emit = Callable[[Event], Awaitable[None]]


class AgentFailed(Exception):
    """Fails the task. Its sender reads the message, so it names the cause and no private URL."""

    # Only for the agent's own workspace.
    diagnostic = ""


class TurnLost(Exception):
    """The turn was cut off midway, or the agent has forgotten it. That uses an attempt, and the task goes out again."""


class NotReached(Exception):
    """The agent cannot be reached, and provably never got the turn. The task goes back, and uses no attempt.

    The message is shown to the address's workspace as the cause.
    """


class Backend(Protocol):
    async def card(self) -> Card:
        """Raises `NotReached` or `AgentFailed` while there is none to be had. The worker then takes no tasks."""

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        """Runs one turn, emitting updates or one message, until the task ends or asks something.

        Cancellation means that the turn no longer counts.
        """

    async def cancel(self, agent_task_id: str) -> None:
        """Cancels a task that the agent has named in its updates."""


class Renamed:
    """A back end whose card has the name and description that its owner chose."""

    def __init__(self, backend: Backend, name: str, description: str) -> None:
        self._backend, self._name, self._description = backend, name, description
        self.run, self.cancel = backend.run, backend.cancel

    async def card(self) -> Card:
        own = await self._backend.card()
        return msgspec.structs.replace(
            own, name=self._name or own.name, description=self._description or own.description
        )


def status(state: State, text: str = "") -> Event:
    message = Message(str(uuid4()), Author.AGENT, [Part(text=text)]) if text else None
    return Event(status_update=StatusUpdate(Status(state, message)))
