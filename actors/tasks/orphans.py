"""Ending the tasks that a deleted address received or sent."""

from posthouse.actors.identity import EndOrphanedTasks
from posthouse.actors.tasks.messages import Abandon
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import unfinished
from posthouse.storage.tasks.unfinished import SentPosition
from posthouse.wire.a2a.states import TERMINAL

PAGE = 500
# Between full pages, so that a long queue does not wake all its tasks at once.
PAUSE_MS = 200


class OrphanedTasks(Actor):
    """Its key is the deleted address's id.

    A task that was opened before the deletion commits before this actor's first step does, so the second finds it.
    """

    kind = "orphaned-tasks"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self.db = db

    def proceed_later(self, step: ActorMessage[None], change: Change) -> None:
        change.set_timer("next", change.now_ms + PAUSE_MS, step)


class EndReceivedTasks(ActorMessage[None]):
    handle: str
    after_number: int = 0


class EndSentTasks(ActorMessage[None]):
    handle: str
    after: SentPosition = ("", 0, 0)


@handler
def end_orphaned_tasks(orphans: OrphanedTasks, message: EndOrphanedTasks, change: Change) -> None:
    change.send(orphans.key, EndReceivedTasks(message.handle))


@handler
def end_received(orphans: OrphanedTasks, message: EndReceivedTasks, change: Change) -> None:
    page = unfinished.received(orphans.db, orphans.key, message.after_number, PAGE)
    for task in page:
        change.send(task.id, Abandon(f"The address @{message.handle} was deleted."))
    if len(page) == PAGE:
        orphans.proceed_later(EndReceivedTasks(message.handle, page[-1].number), change)
    else:
        change.send(orphans.key, EndSentTasks(message.handle))


@handler
def end_sent(orphans: OrphanedTasks, message: EndSentTasks, change: Change) -> None:
    page = unfinished.sent(orphans.db, orphans.key, message.after, PAGE)
    for task in page:
        if task.state not in TERMINAL:
            change.send(task.id, Abandon(f"Its sender, @{message.handle}, was deleted."))
    if len(page) == PAGE:
        last = page[-1]
        orphans.proceed_later(EndSentTasks(message.handle, (last.address_id, last.status_ms, last.number)), change)
