"""A task as A2A shows it, folded from its log."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from posthouse.actors.tasks.messages import Turn
from posthouse.actors.tasks.waiters import Snapshot
from posthouse.storage.reader import Db, Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import EventKind, TaskEvent, TaskRow
from posthouse.wire.a2a.metadata import AWAITING
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Message, Status, StatusUpdate, Task, add_to_artifacts
from posthouse.wire.codec import decoder, timestamp

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# Up to here, reading a log costs less than handing it to a thread.
INLINE_BYTES = 32 * 1024


class _LoggedUpdate(Proto):
    """An `Event` without its checks, which it passed on its way into the log."""

    status_update: StatusUpdate | None = None
    artifact_update: ArtifactUpdate | None = None


_decode_event = decoder(_LoggedUpdate).decode
_decode_turn = decoder(Turn).decode


async def read_log(
    db: Reader, row: TaskRow, read: Callable[[Db, *Arguments], Result], *arguments: *Arguments
) -> Result:
    """Calls `read` in place for a small task, and on a thread for a large one."""
    if row.input_bytes + row.output_bytes <= INLINE_BYTES:
        return read(db, *arguments)
    return await db.run(read, *arguments)


async def document(db: Reader, row: TaskRow, history_length: int | None = None, last_seq: int | None = None) -> Task:
    """The task as it stood at `last_seq`, which by default is where `row` stands."""
    return await read_log(db, row, fold, row, last_seq or row.last_seq, history_length, True)


async def document_of(db: Reader, snapshot: Snapshot, history_length: int | None) -> Task:
    if snapshot.log is None:
        return await document(db, snapshot.row, history_length)
    return fold_events(snapshot.row, snapshot.log, history_length)


def fold(db: Db, row: TaskRow, last_seq: int, history_length: int | None, with_artifacts: bool) -> Task:
    return fold_events(row, tasks.events(db, row.number, last_seq, with_artifacts), history_length)


def fold_events(row: TaskRow, events: list[TaskEvent], history_length: int | None) -> Task:
    task = Task(row.id, Status(State.SUBMITTED), row.context_id)
    history: list[Message] = []
    artifacts: dict[str, Artifact] = {}
    for stored in events:
        if stored.kind is EventKind.MESSAGE:
            message = _decode_turn(stored.body).request.message
            message.task_id, message.context_id = row.id, row.context_id
            history.append(message)
            continue
        event = _decode_event(stored.body)
        if event.artifact_update is not None:
            add_to_artifacts(artifacts, event.artifact_update)
            continue
        if stored.kind is not EventKind.NOTE:
            task.metadata.pop(AWAITING, None)  # It belongs to one status.
            task.status = event.status_update.status
            if task.status.message is not None:
                history.append(task.status.message)
        task.metadata.update(event.status_update.metadata)

    task.status.timestamp = task.status.timestamp or timestamp(row.created_ms)
    task.artifacts = list(artifacts.values())
    if history_length != 0:
        # The present status's message joins the history only when the next one displaces it.
        task.history = [message for message in history if message is not task.status.message][-(history_length or 0) :]
    return task
