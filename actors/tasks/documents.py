"""A task as A2A shows it, folded from its log."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from posthouse.actors.tasks.messages import Turn
from posthouse.storage.reader import Db, Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import EventKind, TaskRow
from posthouse.wire.a2a.metadata import AWAITING
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, Event, Message, Status, Task, add_to_artifacts
from posthouse.wire.codec import decoder, timestamp

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

# Up to here, reading a log costs less than handing it to a thread.
INLINE_BYTES = 32 * 1024

_decode_event = decoder(Event).decode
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


def fold(db: Db, row: TaskRow, last_seq: int, history_length: int | None, with_artifacts: bool) -> Task:
    task = Task(row.id, Status(State.SUBMITTED), row.context_id)
    history: list[Message] = []
    artifacts: dict[str, Artifact] = {}
    for stored in tasks.events(db, row.number, last_seq, with_artifacts):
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
