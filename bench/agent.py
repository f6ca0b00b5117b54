"""The timed agent, in a tunnel of its own: python -m bench.agent SERVER TOKEN

Every contestant does this work: `chunks N` streams N chunks at once, `paced N` streams them at 25 a second, each saying
when it was due, `ask` asks a question, and any other text is echoed as one artifact.
"""

import sys
import time

import trio

from bench.a2a_work import PACE_S
from posthouse.cli import process
from posthouse.providers.agents.backend import Emit, status
from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part, text_of
from posthouse.wire.dispatch.tunnel import MAX_CAPACITY, Deliver


class TimedAgent(Echo):
    async def run(self, delivery: Deliver, emit: Emit) -> None:
        order, _, count = text_of(delivery.request.message.parts).partition(" ")
        if order == "ask":
            await emit(status(State.INPUT_REQUIRED, "Which one?"))
            return
        if order not in ("chunks", "paced"):
            await super().run(delivery, emit)
            return
        await emit(status(State.WORKING))
        started = time.time()
        for number in range(int(count)):
            text = f"chunk {number} "
            if order == "paced":
                due = started + number * PACE_S
                await trio.sleep(max(0, due - time.time()))
                text = f"due {due:.3f} "
            chunk = Artifact("answer", [Part(text=text)])
            await emit(Event(artifact_update=ArtifactUpdate(chunk, append=number > 0)))
        await emit(status(State.COMPLETED))


if __name__ == "__main__":
    process.prepare()
    trio.run(Tunnel(sys.argv[1], sys.argv[2], TimedAgent(), WorkerOptions(MAX_CAPACITY)).run)
