"""An agent that answers with what it was sent, for trying a node out."""

from posthouse.providers.agents.backend import Emit, status
from posthouse.wire.a2a.cards import Card, Skill
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event
from posthouse.wire.dispatch.tunnel import Deliver


class Echo:
    async def card(self) -> Card:
        about = "Answers with the parts of the message."
        return Card("Echo", about, "1", skills=[Skill("echo", "Echo", about, ["echo"])])

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await emit(status(State.WORKING))
        artifact = Artifact("echo", delivery.request.message.parts)
        await emit(Event(artifact_update=ArtifactUpdate(artifact, last_chunk=True)))
        await emit(status(State.COMPLETED))

    async def cancel(self, agent_task_id: str) -> None:
        """Nothing outlives a turn."""
