"""Cancelling tasks from the workspace's side, one or many."""

from posthouse.actors.identity import AddressBook
from posthouse.actors.tasks import access as task_access
from posthouse.actors.tasks.ending import call_off
from posthouse.actors.tasks.inbox.answers import find_visible
from posthouse.actors.tasks.messages import Cancel
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import task_lists, tasks
from posthouse.storage.tasks.task_lists import SentBy
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.wire.a2a.errors import TaskNotCancelable
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.errors import Conflict, Invalid
from posthouse.wire.identity.principals import Principal, Role
from posthouse.wire.tasks.inbox import Canceled

MOST_AT_ONCE = 1000


class Cancels:
    def __init__(self, system: ActorSystem, db: Reader, book: AddressBook) -> None:
        self._system, self._db, self._book = system, db, book

    async def one(self, caller: Principal, task_id: str) -> TaskRow:
        row, _ = find_visible(self._db, caller, task_id)
        task_access.check_may_cancel(caller, row, self._book.get(row.address_id))
        only_below = row.state in TERMINAL and await self._db.run(tasks.has_open_below, row.id)
        try:
            return await self._system.ask(row.id, Cancel(caller, only_below))
        except TaskNotCancelable as refusal:
            raise Conflict(str(refusal)) from None

    async def many(self, caller: Principal, recipient: Address, state: State | None) -> Canceled:
        """Of the address's open tasks, those that the caller may cancel."""
        if state in TERMINAL:
            raise Invalid("a task in that `state` has ended, and cannot be canceled")
        sent_by = None
        if not task_access.may_cancel_all(caller, recipient):
            sent_by = SentBy(caller.workspace_id, None if caller.has_role(Role.ADMIN) else caller.address_id)
        task_ids = await self._db.run(task_lists.open_at, recipient.id, state, sent_by, MOST_AT_ONCE + 1)
        cancel = CancelIfStill(caller, state)
        canceled = await self._system.ask_all([(task_id, cancel) for task_id in task_ids[:MOST_AT_ONCE]])
        return Canceled(sum(canceled), len(task_ids) > MOST_AT_ONCE)


class CancelIfStill(ActorMessage[bool]):
    by: Principal
    state: State | None


@handler
def cancel_if_still(task: TaskActor, message: CancelIfStill, change: Change) -> bool:
    if not task.exists or task.row.state in TERMINAL or message.state not in (None, task.row.state):
        return False
    call_off(task, change, State.CANCELED, by_payer=task_access.is_sender(message.by, task.row))
    return True
