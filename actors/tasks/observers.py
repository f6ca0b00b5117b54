"""How other subjects take part in a task's commit without the task knowing them."""

from typing import TYPE_CHECKING

from posthouse.actors.tasks.messages import Call
from posthouse.runtime.change import Change
from posthouse.storage.tasks import TaskEvent
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import ArtifactUpdate, Message, SendRequest

if TYPE_CHECKING:
    from posthouse.actors.tasks.task import Task


class TaskObserver:
    """Every subclass is built once and hears of every task, inside the task's handler.

    This is the hottest path of the node: return early, and keep what you read about a task in `task.memo`.
    """

    def check(self, call: Call, request: SendRequest) -> None:
        """Before a sender's message is taken. The only hook that may refuse."""

    def received(self, task: "Task", call: Call, request: SendRequest, change: Change) -> None:
        """A sender's message is in the log. It opened the task if `task.row.last_seq` is 1."""

    def delivered(self, task: "Task", change: Change) -> None:
        """A worker has been leased a turn."""

    def moved(self, task: "Task", before: State, message: Message | None, metadata: Metadata, change: Change) -> None:
        """The task has a new status, whose state may be the same as before."""

    def produced(self, task: "Task", update: ArtifactUpdate, change: Change) -> None:
        """The agent has sent an artifact, or a chunk of one."""

    def appended(self, task: "Task", event: TaskEvent, change: Change) -> None:
        """Any event is in the log."""
