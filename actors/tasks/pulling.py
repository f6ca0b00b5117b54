"""A task's dealings with an agent that pulls it. The lease is a tunnel's, with a timer in place of the connection."""

from typing import Annotated

from msgspec import Raw

from posthouse.actors.tasks.dispatching import PULL_WORKER
from posthouse.actors.tasks.leases import lease_turn, lose_worker
from posthouse.actors.tasks.messages import StoreReports, WorkerLost
from posthouse.actors.tasks.reports import store_reports
from posthouse.actors.tasks.task import TaskActor
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.tasks import tasks
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.a2a.types import ArtifactUpdate, Event, StatusUpdate
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.dispatch.pulling import PulledLease
from posthouse.wire.dispatch.tunnel import Report
from posthouse.wire.errors import Conflict, Unavailable
from posthouse.wire.settings import Settings, about

LEASE_TIMER = "pulled"


class Pulling(Settings, frozen=True):
    pull_lease_s: Annotated[
        float, about("How long a pulled task may hear nothing before it returns to the inbox.", gt=0, le=10**9)
    ] = 900


class TakePulled(ActorMessage[PulledLease]):
    attempt: int | None
    lease_ms: int


class ReplyToPulled(ActorMessage[PulledLease]):
    attempt: int | None
    lease_ms: int
    artifact: ArtifactUpdate | None
    status: StatusUpdate


class CheckPulledLease(ActorMessage[None]):
    attempt: int
    lease_ms: int


@handler
def take(task: TaskActor, message: TakePulled, change: Change) -> PulledLease:
    row, was_leased = task.row, task.row.leased
    _hold(task, message.attempt, change)
    if was_leased and message.attempt is None:
        raise Conflict("the task has been taken already; to renew your own lease, send its `attempt`")
    row.heard_ms, row.leased = change.now_ms, True
    if row.state is not State.WORKING:
        task.move(change, State.WORKING)
    return _time_lease(task, was_leased, message.lease_ms, change)


@handler
def reply(task: TaskActor, message: ReplyToPulled, change: Change) -> PulledLease:
    row, was_leased, artifact, status = task.row, task.row.leased, message.artifact, message.status
    _hold(task, message.attempt, change)
    events = []
    if artifact is not None:
        # The first chunk starts the artifact, so that an agent can send every chunk alike.
        artifact.append = artifact.append and _has_artifact(task, artifact.artifact.artifact_id)
        events.append(Event(artifact_update=artifact))
    if artifact is None or status.metadata or status.status.state is not row.state or not was_leased:
        events.append(Event(status_update=status))
    numbered = enumerate(events, row.last_report + 1)
    reports = [Report(number, row.id, row.attempt, Raw(encode(event))) for number, event in numbered]
    store_reports(task, StoreReports(row.address_id, PULL_WORKER, reports), change)
    return _time_lease(task, was_leased, message.lease_ms, change)


@handler
def check_lease(task: TaskActor, message: CheckPulledLease, change: Change) -> None:
    row = task.row
    if not row.leased or row.attempt != message.attempt:
        return
    # Waiting on a task that it delegated stops the clock.
    due_ms = (change.now_ms if row.open_children else row.heard_ms) + message.lease_ms
    if due_ms > change.now_ms:
        change.set_timer(LEASE_TIMER, due_ms, message)
    else:
        lose_worker(task, WorkerLost(row.attempt), change)


def _hold(task: TaskActor, attempt: int | None, change: Change) -> None:
    """Refuses unless a puller may speak for the task, and leases it if it was waiting."""
    row = task.row
    if row.state in TERMINAL:
        raise Conflict(f"the task is already {row.state.label}")
    if attempt is not None and (row.queued or attempt != row.attempt):
        raise Conflict(f"attempt {attempt} no longer holds the task")
    if row.queued:
        if lease_turn(task, PULL_WORKER, change) is None:
            raise Unavailable("the task's next message is still being stored; try again")
    elif not row.leased and attempt is None:
        raise Conflict(f"the task is {row.state.label}, and no message waits for a reply")
    elif row.worker_id != PULL_WORKER:
        raise Conflict("a tunnel or the address's endpoint has this task")


def _has_artifact(task: TaskActor, artifact_id: str) -> bool:
    return artifact_id in task.artifact_ids or tasks.has_artifact(task.services.db, task.row.number, artifact_id)


def _time_lease(task: TaskActor, was_leased: bool, lease_ms: int, change: Change) -> PulledLease:
    row, due_ms = task.row, change.now_ms + lease_ms
    if row.leased and not was_leased:
        change.set_timer(LEASE_TIMER, due_ms, CheckPulledLease(row.attempt, lease_ms))
    elif was_leased and not row.leased:
        change.cancel_timer(LEASE_TIMER)
    return PulledLease(row.id, row.state, row.attempt, timestamp(due_ms) if row.leased else None)
