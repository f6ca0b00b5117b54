"""The task actor: an append-only log of events and the state that they lead to.

This module has the moves that all of its handlers share. The handlers are beside it, by subject.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, TypeVar
from uuid import uuid4

from msgspec import Raw

from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger import Catalog
from posthouse.actors.tasks import escrow, waits
from posthouse.actors.tasks.dispatching import Lease, TaskUpdate
from posthouse.actors.tasks.ids import TaskIds
from posthouse.actors.tasks.messages import PARENT_CANCELED, AddressCall, ChildEnded, QueueDeadlinePassed, Turn
from posthouse.actors.tasks.observers import TaskObserver
from posthouse.runtime.actor import Actor
from posthouse.runtime.change import Change
from posthouse.runtime.subscriptions import Topic
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import EVENTS, EventKind, Stop, TaskEvent, TaskNumbers, TaskRow
from posthouse.storage.tasks.waits import WAITS
from posthouse.wire.a2a.errors import TaskNotFound, UnsupportedOperation
from posthouse.wire.a2a.metadata import AWAITING
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import ACTIVE, INTERRUPTED, TERMINAL, State, check_move
from posthouse.wire.a2a.types import Author, Configuration, Event, Message, Part, SendRequest, Status, StatusUpdate
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.dispatch.tunnel import FromNode, Withdraw
from posthouse.wire.ledger.spending import PaymentStage
from posthouse.wire.settings import Limits, Site
from posthouse.wire.tasks.questions import read_question

QUEUE_TIMER = "queue"


Memo = TypeVar("Memo")


@dataclass
class TaskServices:
    db: Reader
    book: AddressBook
    catalog: Catalog
    ids: TaskIds
    numbers: TaskNumbers
    limits: Limits
    site: Site
    observers: TaskObserver


class TaskActor(Actor):
    kind = "task"

    def __init__(self, key: str, services: TaskServices) -> None:
        super().__init__(key)
        self.services = services
        self._stored = tasks.by_id(services.db, key)
        self._row = copy.copy(self._stored)
        # Opened by this instance, so the store holds nothing about it that the instance has not seen.
        self.is_new = self._stored is None
        # What the task has stopped for.
        self.wait = WAITS.get(services.db, self._row.number) if self._row and self._row.state in INTERRUPTED else None
        self._memos: dict[object, Any] = {}
        self._new_events: list[TaskEvent] = []
        self.events: Topic[TaskEvent] = Topic()
        self.stops: Topic[TaskRow] = Topic()
        # What this instance has seen, to spare reads and to cover what its batch has not committed yet.
        self.artifact_ids: set[str] = set()
        self.fingerprints: set[str] = set()
        # For the address, at the end of the batch.
        self.frames: list[tuple[str, FromNode]] = []
        self.was_offered = False
        self.owes_update = False

    @property
    def exists(self) -> bool:
        return self._row is not None

    @property
    def row(self) -> TaskRow:
        if self._row is None:
            raise TaskNotFound
        return self._row

    @property
    def uncommitted_events(self) -> list[TaskEvent]:
        """What this batch has appended, which reads do not see yet."""
        return self._new_events

    def snapshot(self) -> TaskRow:
        return copy.copy(self.row)

    def begin(self, row: TaskRow) -> None:
        self._row = row

    def memo(self, load: Callable[["TaskActor"], Memo]) -> Memo:
        """An observer's own state for this task: `load(task)` runs once for each instance of the actor."""
        if load not in self._memos:
            self._memos[load] = load(self)
        memo: Memo = self._memos[load]
        return memo

    def add_turn(self, change: Change, call: AddressCall, request: SendRequest, fingerprint: str | None = None) -> None:
        configuration = Configuration(request.configuration.accepted_output_modes)
        row = self.row
        if row.payment is not None and row.last_seq:
            if not row.follow_ups:
                raise UnsupportedOperation("this task has had all the follow-ups that its price covers (followUps)")
            row.follow_ups -= 1
        body = encode(Turn(SendRequest(request.message, configuration, request.metadata), call.headers_for_agent))
        self.append(change, EventKind.MESSAGE, body, subject=fingerprint)
        row.input_bytes += len(body)
        row.unread += 1
        self.services.observers.received(self, call, request, change)

    def append(
        self, change: Change, kind: EventKind, body: bytes, stop: Stop = Stop.NONE, subject: str | None = None
    ) -> None:
        row = self.row
        row.last_seq += 1
        if kind is not EventKind.MESSAGE:
            row.output_bytes += len(body)
        event = TaskEvent(row.number, row.last_seq, kind, change.now_ms, body, stop, subject)
        self._new_events.append(event)
        change.after(self.events.publish, event, len(body))
        self.services.observers.appended(self, event, change)

    def enqueue(self, change: Change) -> None:
        """Puts the next turn in its address's queue."""
        row = self.row
        row.queued, row.leased = True, False
        if not row.deliveries:  # A redelivery keeps its place.
            row.turn_ms = change.now_ms
        if deadline_s := self.services.book.get(row.address_id).queue_deadline_s:
            change.set_timer(QUEUE_TIMER, change.now_ms + int(deadline_s * 1000), QueueDeadlinePassed(deadline_s))
        self.services.observers.queued(self, change)

    def dequeue(self, change: Change) -> None:
        row = self.row
        if row.queued and self.services.book.get(row.address_id).queue_deadline_s:
            change.cancel_timer(QUEUE_TIMER)
        row.queued = False

    def start_next_turn(self, change: Change) -> None:
        self.row.deliveries, self.row.turn_charge_uc = 0, self.row.charge_uc
        self.move(change, State.SUBMITTED)
        self.enqueue(change)

    def move(
        self,
        change: Change,
        state: State,
        message: Message | None = None,
        metadata: Metadata | None = None,
        kind: EventKind = EventKind.STATUS,
        asking: waits.Asking | None = None,
        by_payer: bool = False,
    ) -> None:
        """The only way that a task's state changes. If it stops, then by default to ask what the message asks."""
        row = self.row
        before = row.state
        check_move(before, state)
        row.state, row.status_ms = state, change.now_ms
        if message is not None:
            message.task_id, message.context_id = row.id, row.context_id
        # A message that came while the agent worked is the answer to its question, so the task does not stop.
        stop = Stop.END if state in TERMINAL else Stop.NONE if state in ACTIVE or row.unread else Stop.PAUSE
        earlier_wait, self.wait = self.wait, None
        if stop is Stop.END and row.payment is not None:
            metadata = (metadata or {}) | escrow.close(self, by_payer, change)
        elif row.payment is PaymentStage.WAITING:
            stop = Stop.PAUSE  # It asks nothing itself: the owner's approval is a task of its own.
        elif kind is EventKind.RESTART and row.payment is not None:
            metadata = escrow.charge_so_far(row)
        elif stop is Stop.PAUSE:
            asking = asking or waits.Asking(read_question(message))
            self.wait = waits.next_wait(self, earlier_wait, asking, change.now_ms)
            if self.wait.person_id is not None:
                awaiting = {AWAITING: Raw(encode(self.wait.who))}
                metadata = (metadata or {}) | awaiting
                if message is not None:
                    message.metadata |= awaiting
        self.append(change, kind, self.status_event(message, metadata), stop)
        self.services.observers.moved(self, before, message, metadata or {}, change)
        if self.wait is not earlier_wait:
            waits.replace(self, earlier_wait, change)
        if state in ACTIVE:
            return

        row.leased = False
        self.dequeue(change)
        if stop is Stop.NONE:
            self.start_next_turn(change)
            return
        change.after(self.stops.publish, self.snapshot())
        if stop is Stop.END and row.parent_id is not None:
            change.send(row.parent_id, ChildEnded())
        if state is State.CANCELED and row.open_children:
            for child in tasks.children(self.services.db, row.id):
                if child.state not in TERMINAL:
                    change.send(child.id, PARENT_CANCELED)

    def end(self, change: Change, state: State, reason: str = "", by_payer: bool = False) -> None:
        """Ends the task on the node's own authority, and calls off its agent."""
        row = self.row
        if row.worker_id is not None:
            self.frames.append((row.worker_id, Withdraw(row.id, row.attempt, True, row.agent_task_id)))
        self.move(change, state, node_message(reason) if reason else None, by_payer=by_payer)

    def drop_artifacts(self, change: Change) -> None:
        """Forgets what the present attempt has produced and charged."""
        row = self.row
        self._new_events = [e for e in self._new_events if e.kind is not EventKind.ARTIFACT or e.seq <= row.lease_seq]
        change.write(tasks.drop_artifacts(row.number, row.lease_seq))
        row.output_bytes, row.charge_uc = row.lease_bytes, row.turn_charge_uc
        self.artifact_ids.clear()

    def status_event(self, message: Message | None, metadata: Metadata | None) -> bytes:
        row = self.row
        status = Status(row.state, message, timestamp(row.status_ms))
        return encode(Event(status_update=StatusUpdate(status, row.id, row.context_id, metadata or {})))

    def end_batch(self, change: Change) -> None:
        row, stored = self._row, self._stored
        if row is None:
            return
        if row != stored:
            # The row goes first: other records of this change may refer to it.
            change.records.insert(0, tasks.save(row, stored))
            change.write(*map(EVENTS.insert, self._new_events))
            self._stored, self._new_events = copy.copy(row), []
        has_moved = row.queued if stored is None else _place(row) != _place(stored)
        if has_moved or self.frames or self.was_offered or self.owes_update:
            lease = None
            if row.leased and row.worker_id is not None:
                lease = Lease(row.worker_id, row.attempt, not row.open_children, row.heard_ms)
            change.tell(row.address_id, TaskUpdate(row.id, row.queued, lease, self.was_offered, self.frames))
            self.frames, self.was_offered, self.owes_update = [], False, False

    def linger_s(self) -> float:
        if self.events.readers or self.stops.readers:
            return inf
        return 2.0 if self._row is not None and self._row.state in ACTIVE else 0.0

    def close(self) -> None:
        self.events.close()
        self.stops.close()


class NodeMessage(Message):
    """A status message in the node's own words."""


def node_message(text: str) -> NodeMessage:
    return NodeMessage(str(uuid4()), Author.AGENT, [Part(text=text)])


def _place(row: TaskRow) -> tuple[bool, bool, int, bool]:
    """What the address needs to know about a task."""
    return row.queued, row.leased, row.attempt, not row.open_children
