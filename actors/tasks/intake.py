"""A task's dealings with its sender: opening, continuing, cancelling and watching."""

from posthouse.actors.tasks.ids import SAME_REQUEST_WINDOW_MS
from posthouse.actors.tasks.messages import (
    Abandon,
    Cancel,
    ChildOpened,
    Continue,
    Open,
    QueueDeadlinePassed,
    Waiter,
    Watch,
)
from posthouse.actors.tasks.task import Task
from posthouse.runtime.actor import handler
from posthouse.runtime.change import Change
from posthouse.storage import tasks
from posthouse.storage.tasks import TaskRow
from posthouse.wire.a2a.errors import TaskNotCancelable, UnsupportedOperation
from posthouse.wire.a2a.states import INTERRUPTED, TERMINAL, State
from posthouse.wire.errors import Invalid, RateLimited

QUEUE_FULL_RETRY_S = 5


@handler
def open_task(task: Task, message: Open, change: Change) -> TaskRow | None:
    if task.exists:
        if change.now_ms - task.row.created_ms >= SAME_REQUEST_WINDOW_MS:
            return None
        return _reply(task, message.waiter, change)

    services, sender, address, parent = task.services, message.call.caller, message.call.address, message.parent
    limits = services.limits
    if tasks.queue_depth(services.db, address.id) >= limits.max_queued_tasks:
        raise RateLimited(f"@{address.handle}'s queue is full: {limits.past('max_queued_tasks')}", QUEUE_FULL_RETRY_S)
    if parent is not None and parent.depth >= limits.max_delegation_depth:
        raise Invalid(f"this task would be delegated too deeply: {limits.past('max_delegation_depth')}")
    for observer in services.observers:
        observer.check(message.call, message.request)

    task.begin(
        TaskRow(
            number=services.numbers.next(),
            id=task.key,
            address_id=address.id,
            workspace_id=address.workspace_id,
            sender_id=sender.address_id,
            sender_handle=sender.handle,
            sender_workspace_id=sender.workspace_id,
            context_id=message.request.message.context_id or services.ids.new_context_id(),
            parent_id=parent.id if parent else None,
            run_id=parent.run_id if parent else task.key,
            depth=parent.depth + 1 if parent else 0,
            created_ms=change.now_ms,
            state=State.SUBMITTED,
            status_ms=change.now_ms,
        )
    )
    if parent is not None:
        change.send(parent.id, ChildOpened(task.key))
    task.add_turn(change, message.call, message.request)
    task.enqueue(change)
    return _reply(task, message.waiter, change)


@handler
def continue_task(task: Task, message: Continue, change: Change) -> TaskRow:
    row, limits, fingerprint = task.row, task.services.limits, message.fingerprint
    if fingerprint is not None and (
        fingerprint in task.fingerprints
        or tasks.has_message(task.services.db, row.number, fingerprint, change.now_ms - SAME_REQUEST_WINDOW_MS)
    ):
        return _reply(task, message.waiter, change)
    if message.request.message.context_id not in ("", row.context_id):
        raise Invalid("`contextId` is not the context of that task")
    if row.state in TERMINAL:
        raise UnsupportedOperation(f"the task is {row.state.label} and takes no more messages")
    if row.unread >= limits.max_unread_messages:
        raise RateLimited(f"the agent has not read earlier messages: {limits.past('max_unread_messages')}", 1)
    for observer in task.services.observers:
        observer.check(message.call, message.request)

    if fingerprint is not None:
        task.fingerprints.add(fingerprint)
    task.add_turn(change, message.call, message.request, fingerprint)
    if row.state in INTERRUPTED:
        task.start_next_turn(change)
    return _reply(task, message.waiter, change)


def _reply(task: Task, waiter: Waiter | None, change: Change) -> TaskRow:
    if waiter is not None:
        change.after(task.stops.attach, waiter)
    return task.snapshot()


@handler
def cancel(task: Task, message: Cancel, change: Change) -> TaskRow:
    if task.row.state not in TERMINAL:
        task.end(change, State.CANCELED)
    elif task.row.state is not State.CANCELED:
        raise TaskNotCancelable(f"the task is already {task.row.state.label}")
    return task.snapshot()


@handler
def abandon(task: Task, message: Abandon, change: Change) -> None:
    if task.row.state not in TERMINAL:
        task.end(change, State.CANCELED, message.reason)


@handler
def expire_in_queue(task: Task, message: QueueDeadlinePassed, change: Change) -> None:
    if task.row.queued:
        task.end(change, State.FAILED, f"No worker took the task within {message.deadline_s:g} s.")


@handler
def watch(task: Task, message: Watch, change: Change) -> TaskRow:
    change.after(task.events.attach, message.subscription)
    return task.snapshot()
