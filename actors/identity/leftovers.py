"""Ending the tasks that a deleted address received or sent."""

from posthouse.actors.tasks.messages import Abandon
from posthouse.runtime.actor import Actor, Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import unfinished
from posthouse.storage.reader import Reader
from posthouse.storage.unfinished import SentPosition
from posthouse.wire.a2a.states import TERMINAL

PAGE = 500
# Lets each page's tasks end before the next page, and tasks that were being opened commit before the first.
PAUSE_MS = 200


class Leftovers(Actor):
    """Its key is the deleted address's id, and its one timer holds its place."""

    kind = "leftovers"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self.db = db

    def proceed(self, step: Message[None], change: Change) -> None:
        change.set_timer("next", change.now_ms + PAUSE_MS, step)


class EndLeftovers(Message[None]):
    handle: str


class EndReceivedTasks(Message[None]):
    handle: str
    after_number: int = 0


class EndSentTasks(Message[None]):
    handle: str
    after: SentPosition = ("", 0, 0)


@handler
def end_leftovers(leftovers: Leftovers, message: EndLeftovers, change: Change) -> None:
    leftovers.proceed(EndReceivedTasks(message.handle), change)


@handler
def end_received(leftovers: Leftovers, message: EndReceivedTasks, change: Change) -> None:
    page = unfinished.received(leftovers.db, leftovers.key, message.after_number, PAGE)
    for task in page:
        change.send(task.id, Abandon(f"The address @{message.handle} was deleted."))
    step = EndReceivedTasks(message.handle, page[-1].number) if len(page) == PAGE else EndSentTasks(message.handle)
    leftovers.proceed(step, change)


@handler
def end_sent(leftovers: Leftovers, message: EndSentTasks, change: Change) -> None:
    page = unfinished.sent(leftovers.db, leftovers.key, message.after, PAGE)
    for task in page:
        if task.state not in TERMINAL:
            change.send(task.id, Abandon(f"Its sender, @{message.handle}, was deleted."))
    if len(page) == PAGE:
        last = page[-1]
        leftovers.proceed(EndSentTasks(message.handle, (last.address_id, last.status_ms, last.number)), change)
