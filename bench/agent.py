"""The timed agent, in a tunnel of its own: python -m bench.agent SERVER TOKEN

Every contestant does this work: `chunks N` streams N chunks, and any other text is echoed as one artifact.
"""

import sys

import trio

from posthouse.cli import process
from posthouse.providers.agents.backend import Emit, status
from posthouse.providers.agents.echo import Echo
from posthouse.tunnel.client import Tunnel
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part, text_of
from posthouse.wire.tunnel import MAX_CAPACITY, Deliver


class TimedAgent(Echo):
    async def run(self, delivery: Deliver, emit: Emit) -> None:
        order, _, count = text_of(delivery.request.message.parts).partition(" ")
        if order != "chunks":
            await super().run(delivery, emit)
            return
        await emit(status(State.WORKING))
        for number in range(int(count)):
            chunk = Artifact("answer", [Part(text=f"chunk {number} ")])
            await emit(Event(artifact_update=ArtifactUpdate(chunk, append=number > 0)))
        await emit(status(State.COMPLETED))


if __name__ == "__main__":
    process.prepare()
    trio.run(Tunnel(sys.argv[1], sys.argv[2], TimedAgent(), MAX_CAPACITY).run)
