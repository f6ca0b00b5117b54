"""An agent that does, step by step, what the test tells it to."""

from math import inf

import msgspec
import trio

from posthouse.providers.agents.backend import status
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part, text_of


class Turn:
    def __init__(self, delivery, emit):
        self.delivery, self.emit = delivery, emit
        self.message = delivery.request.message
        self.text = text_of(self.message.parts)
        self.over, self.withdrawn = trio.Event(), trio.Event()
        self._started = set()

    async def status(self, state, text="", metadata=None):
        event = status(State[state.upper().replace("-", "_")], text)
        event.status_update.task_id = f"agent-{self.delivery.task}"
        event.status_update.metadata = {
            key: msgspec.Raw(msgspec.json.encode(value)) for key, value in (metadata or {}).items()
        }
        await self.emit(event)

    async def chunk(self, *texts, artifact="answer", append=None):
        for text in texts:
            appends = artifact in self._started if append is None else append
            await self.emit(
                Event(artifact_update=ArtifactUpdate(Artifact(artifact, [Part(text=text)]), append=appends))
            )
            self._started.add(artifact)

    async def finish(self, state="completed", text="", metadata=None):
        await self.status(state, text, metadata)
        self.over.set()


class Puppet:
    def __init__(self, card=None):
        self._card = card or Card("Puppet", "Does as it is told.", "1")
        self._send, self._receive = trio.open_memory_channel(inf)
        self.turns, self.canceled = [], []

    async def next(self):
        """Waits for the next delivery."""
        with trio.fail_after(20):
            return await self._receive.receive()

    async def card(self):
        return self._card

    async def run(self, delivery, emit):
        turn = Turn(delivery, emit)
        self.turns.append(turn)
        self._send.send_nowait(turn)
        try:
            await turn.over.wait()
        except trio.Cancelled:
            turn.withdrawn.set()
            raise

    async def cancel(self, agent_task_id):
        self.canceled.append(agent_task_id)
