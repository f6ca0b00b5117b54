"""What a task that waits to go to a peer node does on its budgets' word."""

from posthouse.actors.ledger import PeerPriceAsked, PeerPriceFits, PeerPriceStopped
from posthouse.actors.tasks.ending import finish
from posthouse.actors.tasks.leases import enqueue
from posthouse.actors.tasks.status import node_message, set_status
from posthouse.actors.tasks.task import TaskActor
from posthouse.actors.tasks.turns import start_next_turn
from posthouse.runtime.actor import handler
from posthouse.runtime.change import Change
from posthouse.storage.tasks.tasks import Stop
from posthouse.wire.a2a.states import State
from posthouse.wire.ledger.peers import PeerStage

# The sender may be of another workspace, so this names no amount.
WAITS_FOR_ROOM = "This task's price at another node does not fit its run's budget, whose owner has been asked."


def _is_waiting(task: TaskActor) -> bool:
    """A task that has ended meanwhile has already told its budgets."""
    return task.exists and task.row.peer_stage is PeerStage.WAITING


@handler
def pause_for_budget(task: TaskActor, message: PeerPriceAsked, change: Change) -> None:
    if _is_waiting(task) and task.row.state is not State.AUTH_REQUIRED:
        set_status(task, change, State.AUTH_REQUIRED, node_message(WAITS_FOR_ROOM), stop=Stop.PAUSE)


@handler
def go_to_peer(task: TaskActor, message: PeerPriceFits, change: Change) -> None:
    if not _is_waiting(task):
        return
    task.row.peer_stage = PeerStage.RESERVED
    if task.row.state is State.AUTH_REQUIRED:
        start_next_turn(task, change)
    else:
        enqueue(task, change)


@handler
def reject_over_budget(task: TaskActor, message: PeerPriceStopped, change: Change) -> None:
    if _is_waiting(task):
        finish(task, change, State.REJECTED, node_message(f"The task was not passed on: {message.reason}."))
