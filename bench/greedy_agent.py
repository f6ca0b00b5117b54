"""An agent that produces what is hard on a node: python -m bench.greedy_agent SERVER TOKEN

`megabytes N` makes N MB in chunks of 10 MB, `keyed N` makes N chunks that each have their own metadata key, `status N`
ends with a message of N MB, `surrogate` sends a lone surrogate, and `brief` reads its message and says nothing. The
rest is as in `bench.agent`.
"""

import sys

import trio
from msgspec import Raw

from bench.agent import TimedAgent
from posthouse.cli import process
from posthouse.providers.agents.backend import Emit, status
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Event, Part
from posthouse.wire.dispatch.tunnel import Deliver

CAPACITY = 64
MB = 1_000_000


class GreedyAgent(TimedAgent):
    async def run(self, delivery: Deliver, emit: Emit) -> None:
        chunks, last_word = [], ""
        match (delivery.request.message.parts[0].text or "").split():
            case ["megabytes", count]:
                chunks = [Artifact("a", [Part(text="x" * 10 * MB)])] * (int(count) // 10)
            case ["keyed", count]:
                chunks = [Artifact("a", [Part(text="x")], metadata={f"k{n}": Raw(b"1")}) for n in range(int(count))]
            case ["status", count]:
                last_word = "x" * int(count) * MB
            case ["surrogate"]:
                chunks = [Artifact("a", [Part(text=Raw(rb'"\ud800"'))])]  # type: ignore[arg-type]
            case ["brief"]:
                pass
            case _:
                await super().run(delivery, emit)
                return
        for number, chunk in enumerate(chunks):
            await emit(Event(artifact_update=ArtifactUpdate(chunk, append=number > 0)))
        await emit(status(State.COMPLETED, last_word))


if __name__ == "__main__":
    process.prepare()
    trio.run(Tunnel(sys.argv[1], sys.argv[2], GreedyAgent(), WorkerOptions(CAPACITY)).run)
