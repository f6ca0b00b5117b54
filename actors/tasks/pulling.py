"""A task's dealings with an agent that pulls it. The lease is the same as a tunnel's, but only silence ends it."""

from typing import Annotated

from msgspec import Raw

from posthouse.actors.tasks.dispatching import PULL_WORKER
from posthouse.actors.tasks.leases import lease_next_turn
from posthouse.actors.tasks.messages import StoreReports
from posthouse.actors.tasks.reports import store_reports
from posthouse.actors.tasks.status import set_status
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity.addresses import Address
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.a2a.types import ArtifactUpdate, Event, StatusUpdate
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.dispatch.pulling import PulledLease
from posthouse.wire.dispatch.tunnel import Report
from posthouse.wire.errors import Conflict, Unavailable
from posthouse.wire.settings import Settings, about
from posthouse.wire.tasks.lifecycle import IN_QUEUE, Move, Phase


class Pulling(Settings, frozen=True):
    pull_lease_s: Annotated[
        float, about("How long a pulled task may hear nothing before it returns to the inbox.", gt=0, le=10**9)
    ] = 900

    def lease_s(self, address: Address) -> float:
        return address.silence_deadline_s or self.pull_lease_s


class TakePulled(ActorMessage[PulledLease]):
    attempt: int | None
    lease_ms: int


class ReplyToPulled(ActorMessage[PulledLease | None]):
    """The reply is None if this ended the attempt instead, because the store has gone back."""

    attempt: int | None
    lease_ms: int
    artifact: ArtifactUpdate | None
    status: StatusUpdate


@handler
def take(task: TaskActor, message: TakePulled, change: Change) -> PulledLease:
    row = task.require()
    was_leased = row.phase is Phase.LEASED
    _hold(task, message.attempt, change)
    if was_leased and message.attempt is None:
        raise Conflict("the task has been taken already; to renew your own lease, send its `attempt`")
    row.heard_ms = task.services.clock.steady_ms()
    if row.phase is Phase.WAITING:
        task.advance(Move.RESUME, change)
    if row.state is not State.WORKING:
        set_status(task, change, State.WORKING)
    return _lease_view(task, change.now_ms + message.lease_ms)


@handler
def reply(task: TaskActor, message: ReplyToPulled, change: Change) -> PulledLease | None:
    row, artifact, status = task.require(), message.artifact, message.status
    was_leased = row.phase is Phase.LEASED
    _hold(task, message.attempt, change)
    events = []
    if artifact is not None:
        events.append(Event(artifact_update=artifact))
    if artifact is None or status.metadata or status.status.state is not row.state or not was_leased:
        events.append(Event(status_update=status))
    numbered = enumerate(events, row.last_report + 1)
    reports = [Report(number, row.id, row.attempt, Raw(encode(event))) for number, event in numbered]
    store_reports(task, StoreReports(row.address_id, PULL_WORKER, reports), change)
    return None if row.may_have_gap else _lease_view(task, change.now_ms + message.lease_ms)


def _hold(task: TaskActor, attempt: int | None, change: Change) -> None:
    """Refuses unless a puller may speak for the task, and leases it if it was waiting."""
    row = task.row
    if row.state in TERMINAL:
        raise Conflict(f"the task is already {row.state.label}")
    if attempt is not None and (row.phase in IN_QUEUE or attempt != row.attempt):
        raise Conflict(f"attempt {attempt} no longer holds the task")
    if row.phase in IN_QUEUE:
        if lease_next_turn(task, PULL_WORKER, change) is None:
            raise Unavailable("the task's next message is still being stored; try again")
    elif row.phase is not Phase.LEASED and attempt is None:
        raise Conflict(f"the task is {row.state.label}, and no message waits for a reply")
    elif row.worker_id != PULL_WORKER:
        raise Conflict("a tunnel or the address's endpoint has this task")


def _lease_view(task: TaskActor, due_ms: int) -> PulledLease:
    row = task.row
    if row.phase is not Phase.LEASED:
        return PulledLease(row.id, row.state, row.attempt, None, None)
    return PulledLease(row.id, row.state, row.attempt, timestamp(due_ms), task.services.tokens.token_for(row))
