"""Learning what a peer node has captured for a task that was called off here."""

from contextlib import suppress

import trio

from posthouse.actors.tasks import PeerReceipt
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import AgentFailed, NotReached, TurnLost
from posthouse.providers.agents.worker import CANCEL_TIMEOUT_S
from posthouse.runtime.system import ActorSystem
from posthouse.wire.a2a.states import TERMINAL
from posthouse.wire.a2a.types import Task, TaskRequest
from posthouse.wire.ledger.peers import captured_in

FIRST_POLL_S = 0.05


async def fetch_receipt(system: ActorSystem, client: A2AClient, task_id: str, peer_task_id: str) -> None:
    """Runs beside the worker's cancel. If it gives up, the task's own timer counts the whole price."""
    pause_s = FIRST_POLL_S
    with trio.move_on_after(CANCEL_TIMEOUT_S):
        while True:
            await trio.sleep(pause_s)
            pause_s *= 2
            with suppress(AgentFailed, NotReached, TurnLost):
                await client.connect()
                task = await client.call("GetTask", TaskRequest(peer_task_id, history_length=0), Task, {})
                if task.status.state in TERMINAL:
                    system.tell(task_id, PeerReceipt(captured_in(task.metadata) or 0))
                    return
