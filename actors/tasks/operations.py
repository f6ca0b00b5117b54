"""The operations on tasks, behind every binding."""

from datetime import UTC, datetime, timedelta
from math import inf

from msgspec import Raw

from posthouse.actors.identity import AddressAccess, Authenticator, may_delegate_from
from posthouse.actors.tasks import access as task_access
from posthouse.actors.tasks.documents import document, fold
from posthouse.actors.tasks.feeds import Feed, Feeds
from posthouse.actors.tasks.ids import TaskIds
from posthouse.actors.tasks.messages import AddressCall, Cancel, Continue, Open, Waiter
from posthouse.runtime.errors import OutcomeUnknown
from posthouse.runtime.semaphores import KeyedSemaphores
from posthouse.runtime.subscriptions import Dropped
from posthouse.runtime.system import ActorSystem
from posthouse.storage.reader import Db, Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import Stop, TaskFilter, TaskRow
from posthouse.wire.a2a.errors import TaskNotFound, UnsupportedOperation
from posthouse.wire.a2a.metadata import PAYMENT, strip_vouched
from posthouse.wire.a2a.states import ACTIVE, TERMINAL, State
from posthouse.wire.a2a.types import Event, ListRequest, SendRequest, Task, TaskPage, TaskRequest
from posthouse.wire.codec import encode
from posthouse.wire.errors import Invalid, Unauthenticated
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.spending import Budget, read_budget
from posthouse.wire.paging import NEWEST, cut_page, read_time_and_number

# The rest of a workspace's new tasks wait outside the actors' common queue, where others can pass them.
OPENINGS_AT_ONCE = 128
# An exact count of a long history takes a reader thread for a while, and there are few of those.
COUNTS_AT_ONCE = 1


class Tasks:
    def __init__(
        self,
        system: ActorSystem,
        db: Reader,
        ids: TaskIds,
        feeds: Feeds,
        access: AddressAccess,
        authenticator: Authenticator,
    ) -> None:
        self._system, self._db, self._ids, self._feeds = system, db, ids, feeds
        self._access, self._authenticator = access, authenticator
        self._openings, self._counts = KeyedSemaphores(OPENINGS_AT_ONCE), KeyedSemaphores(COUNTS_AT_ONCE)

    async def send(self, call: AddressCall, request: SendRequest) -> Event:
        """Waits until the task ends or asks something, unless told to return at once."""
        history_length = request.configuration.history_length
        if request.configuration.return_immediately:
            return Event(task=await document(self._db, await self.submit(call, request), history_length))
        with Waiter(inf) as waiter:
            row = await self.submit(call, request, waiter)
            if row.state in ACTIVE:
                row = await self._next_stop(call.caller, waiter)
        task = await document(self._db, row, history_length)
        return Event(message=task.status.message) if row.message_only else Event(task=task)

    async def stream(self, call: AddressCall, request: SendRequest) -> Feed:
        return self._feeds.follow(await self.submit(call, request), Stop.PAUSE, request.configuration.history_length)

    async def submit(self, call: AddressCall, request: SendRequest, waiter: Waiter | None = None) -> TaskRow:
        """Returns once the message is on disk. A retry gets the task that the first try made."""
        caller, message = call.caller, request.message
        task_access.check_may_act(caller)
        budget_uc = read_budget(message.metadata, request.metadata)
        strip_vouched(message.metadata)
        strip_vouched(request.metadata)
        if budget_uc is not None:
            message.metadata[PAYMENT] = Raw(encode(Budget(str(budget_uc))))
        fingerprint = self._ids.fingerprint(caller, call.address.id, request)
        if message.task_id:
            task_id = self.find(call, message.task_id).id
            return await self._system.ask(task_id, Continue(call, request, fingerprint, waiter, budget_uc))

        self._access.check_new_task(caller, call.address)
        opening = Open(call, request, self._parent(call), waiter, budget_uc)
        generation = 0
        async with self._openings.of(caller.workspace_id):
            while (row := await self._system.ask(self._ids.task_id(fingerprint, generation), opening)) is None:
                generation += 1
        return row

    async def get(self, call: AddressCall, request: TaskRequest) -> Task:
        return await document(self._db, self.find(call, request.id), request.history_length)

    async def cancel(self, call: AddressCall, request: TaskRequest) -> Task:
        task_id = self.find(call, request.id).id
        task_access.check_may_act(call.caller)
        return await document(self._db, await self._system.ask(task_id, Cancel(call.caller)))

    async def subscribe(self, call: AddressCall, request: TaskRequest) -> Feed:
        row = self.find(call, request.id)
        if row.state in TERMINAL:
            raise UnsupportedOperation(f"the task is {row.state.label}, so nothing more will happen; use GetTask")
        return self._feeds.follow(row, Stop.END)

    async def page(self, call: AddressCall, request: ListRequest) -> TaskPage:
        caller, since_ms = call.caller, _time_ms(request.status_timestamp_after)
        before = read_time_and_number(request.page_token, "pageToken") if request.page_token else (NEWEST, 0)
        if caller.address_id is None:
            return TaskPage([], "", request.page_size, 0)
        state = None if request.status is State.UNSPECIFIED else request.status
        context_id = request.context_id or None
        wanted = TaskFilter(caller.address_id, caller.workspace_id, call.address.id, since_ms, state, context_id)
        async with self._counts.of(caller.workspace_id):
            return await self._db.run(_read_page, wanted, before, request)

    def find(self, call: AddressCall, task_id: str) -> TaskRow:
        """Someone else's task looks missing."""
        row = tasks.by_id(self._db, task_id)
        if row is None or row.address_id != call.address.id or not task_access.is_sender(call.caller, row):
            raise TaskNotFound
        return row

    def _parent(self, call: AddressCall) -> TaskRow | None:
        parent = tasks.by_id(self._db, call.parent_id) if call.parent_id else None
        return parent if parent is not None and may_delegate_from(call.caller, parent) else None

    async def _next_stop(self, caller: Principal, waiter: Waiter) -> TaskRow:
        with self._authenticator.while_valid(caller):
            try:
                return (await waiter.take())[0]
            except Dropped:
                raise OutcomeUnknown("the task is stored, but the node could not record its progress") from None
        raise Unauthenticated("this credential was revoked while the task ran")


def _read_page(db: Db, wanted: TaskFilter, before: tuple[int, int], request: ListRequest) -> TaskPage:
    rows, total = tasks.sent(db, wanted, before, request.page_size + 1)
    page, cursor = cut_page(
        rows,
        request.page_size,
        lambda row: (row.status_ms, row.number),
        lambda row: row.input_bytes + (row.output_bytes if request.include_artifacts else 0),
    )
    shown = [fold(db, row, row.last_seq, request.history_length, request.include_artifacts) for row in page]
    return TaskPage(shown, cursor or "", request.page_size, total)


def _time_ms(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip().upper() or "1970-01-01")
    except ValueError:
        raise Invalid("`statusTimestampAfter` is not a time like 2026-01-02T03:04:05Z") from None
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return -(-since_epoch // timedelta(milliseconds=1))
