"""The dispatcher: one actor for each address, which matches queued tasks to workers with free slots.

It writes nothing. The queue and the leases are columns of the tasks, which own them; this actor assigns a slot,
and the task commits the lease before the worker hears of it. Its times are by `Clock.steady_ms`.
"""

from collections.abc import Iterable
from functools import partial
from math import inf
from typing import Annotated

import msgspec
import trio

from posthouse.actors.dispatch.endpoints import EndpointWorkers, calls_endpoint
from posthouse.actors.dispatch.messages import (
    Connect,
    Disconnect,
    EndpointChanged,
    EndpointWorkerEnded,
    Link,
    Sweep,
    WatchQueue,
)
from posthouse.actors.dispatch.observers import PresenceObserver
from posthouse.actors.identity import AddressBook
from posthouse.actors.tasks import (
    ENDPOINT_WORKER,
    PULL_WORKER,
    AssignWorker,
    CheckSilence,
    Confirm,
    GetPresence,
    Lease,
    Presence,
    Pulling,
    Resend,
    Slots,
    TaskUpdate,
    WorkerLost,
)
from posthouse.runtime.actor import Actor, handler
from posthouse.runtime.change import Change
from posthouse.runtime.clock import Clock
from posthouse.runtime.subscriptions import Topic
from posthouse.runtime.system import ActorSystem
from posthouse.storage.dispatch import agent_endpoints
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import tasks
from posthouse.wire.dispatch.tunnel import Withdraw
from posthouse.wire.settings import Settings, about

SWEEP_S = 0.5
# A task answers its assignment unless it crashes.
ASSIGNMENT_TIMEOUT_MS = 30_000


class Deadlines(Settings, frozen=True):
    lease_grace_s: Annotated[float, about("How long a worker may be away before its tasks go out again.", ge=0)] = 30
    silence_deadline_s: Annotated[
        float, about("How long a working agent may say nothing, unless its address sets its own.", gt=0)
    ] = 3600


class WorkerState(msgspec.Struct):
    id: str
    away_since_ms: int
    link: Link | None = None
    capacity: int = 0
    assigned_ms: dict[str, int] = {}
    leases: dict[str, Lease] = {}
    busy: set[str] = set()

    @property
    def free_slots(self) -> int:
        return 0 if self.link is None else max(0, self.capacity - len(self.assigned_ms) - len(self.busy))


class Dispatcher(Actor):
    kind = "dispatcher"

    def __init__(
        self,
        key: str,
        db: Reader,
        book: AddressBook,
        deadlines: Deadlines,
        pulling: Pulling,
        slots: Slots,
        clock: Clock,
        system: ActorSystem,
        endpoint_workers: EndpointWorkers,
        observers: PresenceObserver,
    ) -> None:
        super().__init__(key)
        self.db, self.book, self.deadlines, self._system = db, book, deadlines, system
        self.pulling, self.clock, self._slots = pulling, clock, slots
        self.workers: dict[str, WorkerState] = {}
        self.assignments: dict[str, WorkerState] = {}
        self.holders: dict[str, WorkerState] = {}
        self._observers, self._announced = observers, Presence(0, 0, 0)
        self.may_have_queued = True
        self.arrivals: Topic[None] = Topic()
        self.sweep_is_set = False
        self._endpoint_workers = endpoint_workers
        self.endpoint_is_served = self.endpoint_is_new = False
        self.cancels_for_endpoint: list[Withdraw] = []
        for row in tasks.leased(db, key):
            assert row.worker_id is not None
            self.set_lease(row.id, Lease(row.worker_id, row.attempt, not row.open_children, row.heard_ms))
        slots.sources[key] = self

    @classmethod
    def keys_to_resume(cls, db: Reader) -> Iterable[str]:
        return {*tasks.addresses_with_leases(db), *agent_endpoints.with_queued_tasks(db)}

    def worker(self, worker_id: str) -> WorkerState:
        if worker_id not in self.workers:
            self.workers[worker_id] = WorkerState(worker_id, away_since_ms=self.clock.steady_ms())
        return self.workers[worker_id]

    def connected(self) -> list[WorkerState]:
        return [worker for worker in self.workers.values() if worker.link is not None]

    def set_lease(self, task_id: str, lease: Lease | None) -> None:
        if earlier := self.holders.pop(task_id, None):
            del earlier.leases[task_id]
            earlier.busy.discard(task_id)
        if lease is not None:
            worker = self.holders[task_id] = self.worker(lease.worker_id)
            worker.leases[task_id] = lease
            if lease.busy:
                worker.busy.add(task_id)

    def assign_new(self, task_id: str) -> str | None:
        if self.may_have_queued or (worker := self._freest()) is None:
            return None
        self._assign(task_id, worker)
        return worker.id

    def end_assignment(self, task_id: str) -> None:
        if worker := self.assignments.pop(task_id, None):
            del worker.assigned_ms[task_id]

    def presence(self) -> Presence:
        """An endpoint's worker comes and goes with the work, so it is no session."""
        connected = self.connected()
        tunnels = [worker for worker in connected if worker.id != ENDPOINT_WORKER]
        return Presence(len(tunnels), sum(w.capacity for w in tunnels), sum(len(w.busy) for w in connected))

    def announce_presence(self, change: Change) -> None:
        before, self._announced = self._announced, self.presence()
        if before.sessions != self._announced.sessions:
            self._observers.presence_changed(self.book.get(self.key), before, self._announced, change)

    def end_batch(self, change: Change) -> None:
        while self.may_have_queued and self._assign_oldest(change):
            pass
        address = self.book.get(self.key)
        if calls_endpoint(address) and not self.endpoint_is_served and self._has_work_for_endpoint():
            self.endpoint_is_served, self.endpoint_is_new = True, False
            change.start(partial(self._serve_endpoint, address))
        if not self.sweep_is_set and (self.holders or self.assignments or len(self.connected()) < len(self.workers)):
            self.sweep_is_set = True
            change.start(self._sweep_soon)

    def linger_s(self) -> float:
        return inf if self.workers or self.arrivals.readers else 5.0

    def close(self) -> None:
        del self._slots.sources[self.key]
        self.arrivals.close()
        for worker in self.workers.values():
            if worker.link is not None:
                worker.link.close()

    def _assign_oldest(self, change: Change) -> bool:
        """Returns whether another look at the queue might find more to assign."""
        free_slots = sum(worker.free_slots for worker in self.workers.values())
        if not free_slots:
            return False
        full = [worker.id for worker in self.workers.values() if not worker.free_slots and worker.id != PULL_WORKER]
        limit = free_slots + len(self.assignments)
        queued = tasks.oldest_queued(self.db, self.key, full, limit)
        assigned_before = len(self.assignments)
        for task_id, last_worker_id in queued:
            if task_id in self.assignments:
                continue
            # A later turn goes back to the worker whose agent knows the task, while that worker is around.
            own = self.workers.get(last_worker_id or "") if last_worker_id != PULL_WORKER else None
            if (worker := own or self._freest()) and worker.free_slots:
                self._assign(task_id, worker)
                change.tell(task_id, AssignWorker(worker.id))
        if len(queued) < limit and not full:
            self.may_have_queued = any(task_id not in self.assignments for task_id, _ in queued)
        return len(queued) == limit and len(self.assignments) > assigned_before

    def _freest(self) -> WorkerState | None:
        freest, most = None, 0
        for worker in self.workers.values():
            if (free_slots := worker.free_slots) > most:
                freest, most = worker, free_slots
        return freest

    def _assign(self, task_id: str, worker: WorkerState) -> None:
        self.assignments[task_id] = worker
        worker.assigned_ms[task_id] = self.clock.steady_ms()

    def _has_work_for_endpoint(self) -> bool:
        worker = self.workers.get(ENDPOINT_WORKER)
        if self.endpoint_is_new or self.cancels_for_endpoint or (worker is not None and worker.leases):
            return True
        return tasks.queue_depth(self.db, self.key) > 0

    async def _serve_endpoint(self, address: Address) -> None:
        await self._endpoint_workers.work(address)
        self._system.tell(self.key, EndpointWorkerEnded())

    async def _sweep_soon(self) -> None:
        await trio.sleep(SWEEP_S)
        self._system.tell(self.key, Sweep())


@handler
def note_task_update(dispatcher: Dispatcher, message: TaskUpdate, change: Change) -> None:
    if message.answers_assignment:
        dispatcher.end_assignment(message.task_id)
    dispatcher.set_lease(message.task_id, message.lease)
    dispatcher.may_have_queued |= message.queued
    if message.queued and dispatcher.arrivals.readers:
        change.after(dispatcher.arrivals.publish, None)
    for worker_id, frame in message.frames:
        if worker_id == PULL_WORKER:
            continue  # It learns at its next call.
        worker = dispatcher.workers.get(worker_id)
        is_away = worker is None or worker.link is None or worker.link.closed
        if worker_id == ENDPOINT_WORKER and is_away:
            if isinstance(frame, Withdraw) and frame.cancel and frame.agent_task:
                dispatcher.cancels_for_endpoint.append(frame)
            continue
        if worker is None and isinstance(frame, Withdraw):
            # A restarted tunnel has a new id, but the same agent behind it.
            worker = next(iter(dispatcher.connected()), None)
        if worker is not None and worker.link is not None:
            change.after(worker.link.push, frame)


@handler
def connect(dispatcher: Dispatcher, message: Connect, change: Change) -> None:
    hello = message.hello
    if hello.worker == ENDPOINT_WORKER and dispatcher.endpoint_is_new:
        change.after(message.link.close)  # The endpoint changed while this worker was starting.
        return
    worker = dispatcher.worker(hello.worker)
    if worker.link is not None:
        change.after(worker.link.close)
    worker.link, worker.capacity = message.link, hello.capacity
    dispatcher.announce_presence(change)
    if worker.id == ENDPOINT_WORKER:
        while dispatcher.cancels_for_endpoint:
            change.after(message.link.push, dispatcher.cancels_for_endpoint.pop())
    for task_id, lease in worker.leases.items():
        lease.heard_ms = dispatcher.clock.steady_ms()  # Time away is not the agent's silence.
        if hello.holding.get(task_id) != lease.attempt:
            change.tell(task_id, Resend(lease.attempt))
    for task_id, attempt in hello.holding.items():
        if task_id not in worker.leases:
            change.tell(task_id, Confirm(dispatcher.key, worker.id, attempt))


@handler
def disconnect(dispatcher: Dispatcher, message: Disconnect, change: Change) -> None:
    worker = dispatcher.workers.get(message.worker_id)
    if worker is not None and worker.link is message.link:
        worker.link, worker.away_since_ms = None, dispatcher.clock.steady_ms()
        dispatcher.announce_presence(change)
        if message.for_good:
            _give_up_on(worker, dispatcher, change)


@handler
def watch_queue(dispatcher: Dispatcher, message: WatchQueue, change: Change) -> None:
    change.after(dispatcher.arrivals.attach, message.subscription)


@handler
def note_new_endpoint(dispatcher: Dispatcher, message: EndpointChanged, change: Change) -> None:
    dispatcher.endpoint_is_new = True
    if (worker := dispatcher.workers.get(ENDPOINT_WORKER)) and worker.link is not None:
        change.after(worker.link.close)


@handler
def release_endpoint_worker(dispatcher: Dispatcher, message: EndpointWorkerEnded, change: Change) -> None:
    dispatcher.endpoint_is_served = False
    if (worker := dispatcher.workers.get(ENDPOINT_WORKER)) and not (worker.leases or worker.assigned_ms):
        _give_up_on(worker, dispatcher, change)


@handler
def sweep(dispatcher: Dispatcher, message: Sweep, change: Change) -> None:
    """The one place where leases expire: by silence, or with a worker that stays away."""
    dispatcher.sweep_is_set = False
    now_ms, address, deadlines = dispatcher.clock.steady_ms(), dispatcher.book.get(dispatcher.key), dispatcher.deadlines
    for worker in list(dispatcher.workers.values()):
        for task_id, assigned_ms in list(worker.assigned_ms.items()):
            if now_ms - assigned_ms > ASSIGNMENT_TIMEOUT_MS:
                dispatcher.end_assignment(task_id)
                dispatcher.may_have_queued = True
        if worker.id == PULL_WORKER:
            _check_silence(worker, dispatcher.pulling.lease_s(address), now_ms, change)
            if not worker.leases:
                del dispatcher.workers[worker.id]
        elif worker.link is not None:
            _check_silence(worker, address.silence_deadline_s or deadlines.silence_deadline_s, now_ms, change)
        elif worker.id == ENDPOINT_WORKER and dispatcher.endpoint_is_served:
            continue  # It is starting.
        elif now_ms - worker.away_since_ms >= deadlines.lease_grace_s * 1000:
            _give_up_on(worker, dispatcher, change)


def _check_silence(worker: WorkerState, deadline_s: float, now_ms: int, change: Change) -> None:
    for task_id, lease in worker.leases.items():
        if lease.busy and now_ms - lease.heard_ms > deadline_s * 1000:
            change.tell(task_id, CheckSilence(lease.attempt, deadline_s))


def _give_up_on(worker: WorkerState, dispatcher: Dispatcher, change: Change) -> None:
    for task_id, lease in list(worker.leases.items()):
        dispatcher.set_lease(task_id, None)
        change.tell(task_id, WorkerLost(lease.attempt))
    del dispatcher.workers[worker.id]
    dispatcher.may_have_queued = True


@handler
def get_presence(dispatcher: Dispatcher, message: GetPresence, change: Change) -> Presence:
    return dispatcher.presence()
