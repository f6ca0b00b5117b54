"""Delivering a task: each delivery is a lease with an attempt number, on disk before the worker sees it."""

from posthouse.actors.tasks.messages import AssignWorker, CheckSilence, Confirm, Resend, Turn, WorkerLost
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import handler
from posthouse.runtime.change import Change
from posthouse.storage.reader import Db
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import EventKind, TaskEvent, TaskRow
from posthouse.wire.a2a.metadata import SENDER_HEADER, TASK_HEADER
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.codec import decode
from posthouse.wire.dispatch.tunnel import Deliver, Withdraw

MAX_REDELIVERIES = 5


def holds(task: TaskActor, worker_id: str, attempt: int) -> bool:
    """Whether an attempt may still speak. It may while the task is interrupted, as an agent can resume unprompted."""
    row = task.row
    return row.worker_id == worker_id and row.attempt == attempt and not row.queued and row.state not in TERMINAL


def withdraw(task: TaskActor, worker_id: str, attempt: int) -> None:
    """Tells a worker to stop an attempt that no longer counts."""
    row = task.row
    called_off = row.state in (State.CANCELED, State.FAILED) and (row.worker_id, row.attempt) == (worker_id, attempt)
    task.frames.append((worker_id, Withdraw(row.id, attempt, called_off)))


@handler
def take_offer(task: TaskActor, message: AssignWorker, change: Change) -> None:
    task.was_offered = True
    # If there is no turn to lease yet, the address will offer again.
    if task.row.queued and (turn := lease_turn(task, message.worker_id, change)):
        _deliver(task, turn)


def present_turn(db: Db, row: TaskRow) -> TaskEvent | None:
    """The message that a worker is to get, or else the one that it got last."""
    is_undelivered = row.queued and not row.deliveries
    return tasks.message_after(db, row.number, row.turn_seq if is_undelivered else row.turn_seq - 1)


def lease_turn(task: TaskActor, worker_id: str, change: Change) -> TaskEvent | None:
    """Takes a queued task out of the queue, for one worker. Does nothing if its message came in this very batch."""
    row = task.row
    turn = present_turn(task.services.db, row)
    if turn is None:
        return None
    if not row.deliveries:
        row.turn_seq = turn.seq
        row.unread -= 1
    task.dequeue(change)
    row.leased, row.worker_id, row.heard_ms = True, worker_id, change.now_ms
    row.attempt += 1
    row.deliveries += 1
    row.lease_seq, row.lease_bytes, row.last_report = row.last_seq, row.output_bytes, 0
    task.services.observers.delivered(task, change)
    return turn


@handler
def resend(task: TaskActor, message: Resend, change: Change) -> None:
    row = task.row
    if not row.leased or row.attempt != message.attempt:
        return
    if row.last_report:  # The worker began it, and has forgotten it.
        _redeliver(task, change)
    elif turn := present_turn(task.services.db, row):
        _deliver(task, turn)


@handler
def confirm(task: TaskActor, message: Confirm, change: Change) -> None:
    if task.row.address_id == message.address_id and not holds(task, message.worker_id, message.attempt):
        withdraw(task, message.worker_id, message.attempt)


@handler
def lose_worker(task: TaskActor, message: WorkerLost, change: Change) -> None:
    if task.row.leased and task.row.attempt == message.attempt:
        _redeliver(task, change)


@handler
def check_silence(task: TaskActor, message: CheckSilence, change: Change) -> None:
    row = task.row
    task.owes_update = True
    working = row.leased and row.attempt == message.attempt and not row.open_children
    if working and change.now_ms - row.heard_ms > message.deadline_s * 1000:
        task.end(change, State.FAILED, f"The agent said nothing for {message.deadline_s:g} s.")


def _deliver(task: TaskActor, event: TaskEvent) -> None:
    row, turn = task.row, decode(event.body, Turn)
    assert row.worker_id is not None
    message = turn.request.message
    message.task_id, message.context_id = row.agent_task_id, task.services.ids.context_at_agent(row)
    headers = turn.headers | {TASK_HEADER: row.id}
    if row.sender_handle is not None:
        headers[SENDER_HEADER] = row.sender_handle
    task.frames.append((row.worker_id, Deliver(row.id, row.attempt, turn.request, headers, event.seq > 1)))


def _redeliver(task: TaskActor, change: Change) -> None:
    row = task.row
    if row.deliveries > MAX_REDELIVERIES:
        task.end(
            change, State.FAILED, f"The task was delivered {row.deliveries} times, and its worker vanished each time."
        )
        return
    task.drop_artifacts(change)
    row.worker_id = None
    if row.turn_seq == 1:
        row.agent_task_id = ""
    task.move(change, State.SUBMITTED, kind=EventKind.RESTART)
    task.enqueue(change)
