"""A worker's side of the tunnel protocol, apart from the connection: runs deliveries, and keeps each event until the
node has it on disk."""

import logging
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from math import inf
from typing import Any

import msgspec
import trio

from posthouse.providers.agents.backend import AgentFailed, Backend, Emit, NotReached, TurnLost, status
from posthouse.runtime.subscriptions import Signal
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.metadata import DIAGNOSTIC, TASK_TOKEN_HEADER
from posthouse.wire.a2a.states import ACTIVE, State
from posthouse.wire.a2a.types import Event
from posthouse.wire.codec import encode, screen
from posthouse.wire.dispatch.tunnel import (
    BATCH_BYTES,
    MAX_CAUSE_LENGTH,
    PROTOCOL_VERSION,
    Ack,
    Availability,
    Delegating,
    Deliver,
    Describe,
    FromNode,
    FromWorker,
    GaveUp,
    Hello,
    Report,
    Reports,
    Welcome,
    Withdraw,
)
from posthouse.wire.errors import Invalid
from posthouse.wire.settings import MIB, Limits

log = logging.getLogger(__name__)

# While the node commits one batch, the next is on the wire and later events gather into a third.
BATCHES_IN_FLIGHT = 2
MAX_UNACKNOWLEDGED_BYTES = 64 * MIB
CARD_TIMEOUT_S = 5
FIRST_PROBE_S, SLOWEST_PROBE_S = 0.1, 2.0
CANCEL_TIMEOUT_S = 10
_REPORT_OVERHEAD_BYTES = 64


class WorkerOptions(msgspec.Struct, frozen=True):
    capacity: int
    # For one turn, without the time that it waits on tasks that it delegated.
    timeout_s: float = inf
    # Whether the agent gets each task's token in a header. It may be somebody else's server.
    pass_token: bool = False
    # These two are as in `Hello`.
    watches_agent: bool = False
    max_waiting: int = 0


class Job(msgspec.Struct):
    """One attempt at one turn."""

    task: str
    attempt: int
    agent_task: str
    last_report: int = 0
    scope: trio.CancelScope = msgspec.field(default_factory=trio.CancelScope)
    # Whether the agent has ended the turn, and whether the worker has.
    stopped: bool = False
    called_off: bool = False
    # What is left of the timeout, while that is paused.
    paused_s: float | None = None

    def call_off(self) -> None:
        self.called_off = True
        self.scope.cancel()

    def pause_timeout(self, pause: bool) -> None:
        if pause and self.paused_s is None:
            self.paused_s, self.scope.deadline = self.scope.deadline - trio.current_time(), inf
        elif not pause and self.paused_s is not None:
            self.scope.deadline = trio.current_time() + self.paused_s
            self.paused_s = None


class Worker:
    """Outlives its connections. Jobs run in `nursery`, so a dropped connection does not disturb them."""

    def __init__(self, backend: Backend, options: WorkerOptions, nursery: trio.Nursery, worker_id: str = "") -> None:
        self._backend, self._options, self._nursery = backend, options, nursery
        self._id = worker_id or secrets.token_hex(16)
        self._limits = Limits()
        self._jobs: dict[str, Job] = {}
        self._last_number = 0
        self._unsent: deque[Report] = deque()
        self._in_flight: deque[list[Report]] = deque()
        self._kept_bytes = 0
        self._late_card: Card | None = None
        self._availability = self._announced = Availability()
        self._is_probing, self._probe_after_s = False, FIRST_PROBE_S
        self._running, self._job_ended = 0, Signal()
        self._may_send = Signal()
        self._acknowledged = Signal()

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self._kept_bytes)

    def adopt(self, job: Job, turn: Callable[[Emit], Awaitable[None]]) -> None:
        """Runs a turn, or the rest of one that an earlier worker of the same id has reported on."""
        self._last_number = max(self._last_number, job.last_report)
        self._jobs[job.task] = job
        self._running += 1
        if self._options.timeout_s < inf:
            job.scope.deadline = trio.current_time() + self._options.timeout_s
        self._nursery.start_soon(self._run, job, turn)

    async def hello(self) -> Hello:
        """Begins a connection: whatever the last one left unacknowledged goes out again."""
        card, self._late_card = await self._probe(), None
        while self._in_flight:
            self._unsent.extendleft(reversed(self._in_flight.pop()))
        holding = {report.task: report.attempt for report in self._unsent}
        holding |= {job.task: job.attempt for job in self._jobs.values()}
        options, self._announced = self._options, self._availability
        hello = Hello(self._id, options.capacity, holding, card, protocol=PROTOCOL_VERSION)
        hello.unreachable, hello.draining = self._availability.unreachable, self._availability.draining
        hello.watches_agent, hello.max_waiting = options.watches_agent, options.max_waiting
        return hello

    def receive(self, frame: FromNode) -> None:
        match frame:
            case Deliver():
                self._start(frame)
            case Ack():
                while self._in_flight and self._in_flight[0][-1].number <= frame.number:
                    self._kept_bytes -= sum(len(report.event) for report in self._in_flight.popleft())
                self._acknowledged.set()
                self._may_send.set()
            case Withdraw():
                self._withdraw(frame)
            case Delegating() if job := self._jobs.get(frame.task):
                job.pause_timeout(frame.waits)
            case Welcome():
                self._limits = Limits(max_request_bytes=frame.max_event_bytes, max_json_depth=frame.max_json_depth)

    async def next_frame(self) -> FromWorker:
        """Waits for something to send. Safe to cancel."""
        while True:
            if self._late_card is not None:
                card, self._late_card = self._late_card, None
                return Describe(card)
            # Ahead of the reports, so that a task which is given back is not sent straight here again.
            if self._availability != self._announced:
                self._announced = self._availability
                return self._announced
            if self._unsent and len(self._in_flight) < BATCHES_IN_FLIGHT:
                break
            self._may_send.clear()
            await self._may_send.wait()
        batch, size = [], 0
        while self._unsent and size < BATCH_BYTES:
            batch.append(self._unsent.popleft())
            size += len(batch[-1].event) + _REPORT_OVERHEAD_BYTES
        self._in_flight.append(batch)
        return Reports(batch)

    async def drain(self, limit_s: float) -> None:
        """Takes no more tasks, and lets turns finish for `limit_s`. Then it cuts the rest off, and says so."""
        self._set_availability(draining=True)
        with trio.move_on_after(limit_s):
            await self._jobs_ended()
        for job in self._jobs.values():
            job.call_off()
            if not job.stopped:
                self._give_up(job, GaveUp.LOST, "Its tunnel stopped.")
        await self._jobs_ended()

    async def flush(self) -> None:
        """Waits until the node has heard all that there is to say."""
        while self._kept_bytes:
            await self._next_acknowledgement()
        while self._availability != self._announced:  # noqa: ASYNC110 - runs once, as the worker stops
            await trio.sleep(0.01)

    async def _jobs_ended(self) -> None:
        while self._running:
            self._job_ended.clear()
            await self._job_ended.wait()

    def _start(self, delivery: Deliver) -> None:
        earlier = self._jobs.get(delivery.task)
        if earlier is not None and earlier.attempt >= delivery.attempt:
            return
        if earlier is not None:
            earlier.call_off()
        job = Job(delivery.task, delivery.attempt, delivery.request.message.task_id)
        if self._availability.draining:
            self._give_up(job, GaveUp.RETURNED, "Its tunnel is stopping.")
            return
        if self._options.pass_token:
            delivery.headers[TASK_TOKEN_HEADER] = delivery.token
        self.adopt(job, partial(self._backend.run, delivery))

    def _withdraw(self, frame: Withdraw) -> None:
        agent_task = frame.agent_task
        job = self._jobs.get(frame.task)
        if job is not None and job.attempt == frame.attempt:
            del self._jobs[frame.task]
            job.call_off()
            agent_task = job.agent_task or agent_task
        if frame.cancel and agent_task:
            self._nursery.start_soon(self._cancel_at_agent, agent_task)

    async def _run(self, job: Job, turn: Callable[[Emit], Awaitable[None]]) -> None:
        try:
            with job.scope:
                await turn(partial(self._emit, job))
                if not job.stopped:
                    raise AgentFailed("The agent stopped without finishing the task.")
                self._probe_after_s = FIRST_PROBE_S
            if job.scope.cancelled_caught and not (job.called_off or job.stopped):
                raise AgentFailed(f"The agent did not finish within {self._options.timeout_s:g} s (--timeout).")
        except Exception as error:
            if not job.called_off:
                self._report_error(job, error)
        if self._jobs.get(job.task) is job:
            del self._jobs[job.task]
        self._running -= 1
        self._job_ended.set()

    def _report_error(self, job: Job, error: Exception) -> None:
        if isinstance(error, NotReached):
            self._note_unreachable(str(error))
            self._give_up(job, GaveUp.RETURNED, str(error))
        elif isinstance(error, TurnLost):
            log.warning("task %s was cut off: %r", job.task, str(error))
            self._give_up(job, GaveUp.LOST, str(error))
        else:
            failure = (
                error
                if isinstance(error, AgentFailed)
                else AgentFailed(f"The agent crashed with {type(error).__name__}.")
            )
            said = f"{error} {failure.diagnostic}".strip()
            log.warning("task %s failed: %r", job.task, said, exc_info=None if failure is error else error)
            event = status(State.FAILED, _printable(str(failure))[: self._limits.max_request_bytes // 8])
            if failure.diagnostic and event.status_update is not None:
                event.status_update.metadata = {DIAGNOSTIC: msgspec.Raw(encode(_printable(failure.diagnostic)))}
            self._keep(job, encode(event))

    def _give_up(self, job: Job, how: GaveUp, cause: str) -> None:
        self._keep(job, encode(_printable(cause)[:MAX_CAUSE_LENGTH]), how)

    async def _emit(self, job: Job, event: Event) -> None:
        # The node would refuse these too, but only after they had clogged the connection that all tasks share.
        try:
            body, limits = encode(event), self._limits
        except UnicodeError:
            raise AgentFailed("The agent sent half a surrogate pair, which is no character.") from None
        if len(body) > limits.max_request_bytes:
            raise AgentFailed(f"The agent sent an event of {len(body)} bytes: {limits.past('max_request_bytes')}")
        try:
            screen(body, limits.max_json_depth)
        except Invalid as error:
            raise AgentFailed(f"The agent sent an invalid response: {error}") from None
        while self._kept_bytes > MAX_UNACKNOWLEDGED_BYTES:
            await self._next_acknowledgement()
        if update := event.status_update or event.artifact_update:
            job.agent_task = update.task_id or job.agent_task
        if event.artifact_update is None:
            job.stopped = event.status_update is None or event.status_update.status.state not in ACTIVE
        self._keep(job, body)

    def _keep(self, job: Job, body: bytes, gave_up: GaveUp | None = None) -> None:
        self._last_number += 1
        self._unsent.append(
            Report(self._last_number, job.task, job.attempt, msgspec.Raw(body), job.last_report, gave_up)
        )
        job.last_report = self._last_number
        self._kept_bytes += len(body)
        self._may_send.set()

    async def _next_acknowledgement(self) -> None:
        self._acknowledged.clear()
        await self._acknowledged.wait()

    async def _cancel_at_agent(self, agent_task: str) -> None:
        with trio.move_on_after(CANCEL_TIMEOUT_S):
            try:
                await self._backend.cancel(agent_task)
            except Exception as error:
                log.info("the agent did not cancel its task %r: %r", agent_task, str(error))

    def _set_availability(self, **changes: Any) -> None:
        self._availability = msgspec.structs.replace(self._availability, **changes)
        self._may_send.set()

    def _note_unreachable(self, cause: str) -> None:
        if not self._availability.unreachable:
            log.warning("%s Its tasks wait until it is back.", cause)
        self._set_availability(unreachable=_printable(cause)[:MAX_CAUSE_LENGTH])
        if not self._is_probing:
            self._is_probing = True
            self._nursery.start_soon(self._probe_until_reached)

    async def _probe(self) -> Card | None:
        """Asks the agent for its card, which shows whether it can be reached."""
        try:
            with trio.fail_after(CARD_TIMEOUT_S):
                card = await self._backend.card()
        except Exception as error:
            self._note_unreachable(str(error) or f"The agent did not answer within {CARD_TIMEOUT_S} s.")
            return None
        self._set_availability(unreachable="")
        return card

    async def _probe_until_reached(self) -> None:
        while self._availability.unreachable:
            await trio.sleep(self._probe_after_s)
            # Only a finished turn makes this short again, since an agent may show its card and still take no task.
            self._probe_after_s = min(2 * self._probe_after_s, SLOWEST_PROBE_S)
            self._late_card = await self._probe()
        self._is_probing = False


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
