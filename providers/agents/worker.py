"""A worker's side of the tunnel protocol, apart from the connection: runs deliveries, and keeps each event until the
node has it on disk."""

import logging
import secrets
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec
import trio

from posthouse.providers.agents.backend import AgentFailed, Backend, Emit, TurnLost, status
from posthouse.runtime.subscriptions import Signal
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.states import ACTIVE, State
from posthouse.wire.a2a.types import Event
from posthouse.wire.codec import encode, screen
from posthouse.wire.dispatch.tunnel import (
    BATCH_BYTES,
    Ack,
    Deliver,
    Describe,
    FromNode,
    FromWorker,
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
CARD_RETRY_S = 2
CANCEL_TIMEOUT_S = 10
_REPORT_OVERHEAD_BYTES = 64


class Job(msgspec.Struct):
    task: str
    attempt: int
    agent_task: str
    scope: trio.CancelScope = msgspec.field(default_factory=trio.CancelScope)
    stopped: bool = False


class Worker:
    """Outlives its connections. Jobs run in `nursery`, so a dropped connection does not disturb them."""

    def __init__(self, backend: Backend, capacity: int, nursery: trio.Nursery, worker_id: str = "") -> None:
        self._backend, self._capacity, self._nursery = backend, capacity, nursery
        self._id = worker_id or secrets.token_hex(16)
        self._limits = Limits()
        self._jobs: dict[str, Job] = {}
        self._last_number = 0
        self._unsent: deque[Report] = deque()
        self._in_flight: deque[list[Report]] = deque()
        self._kept_bytes = 0
        self._late_card: Card | None = None
        self._card_search: trio.CancelScope | None = None
        self._may_send = Signal()
        self._acknowledged = Signal()
        self._stopping = False

    @property
    def is_idle(self) -> bool:
        return not (self._jobs or self._kept_bytes)

    def adopt(self, job: Job, last_number: int, turn: Callable[[Emit], Awaitable[None]]) -> None:
        """Runs the rest of a turn for which an earlier worker of the same id has reported up to `last_number`."""
        self._last_number = max(self._last_number, last_number)
        self._jobs[job.task] = job
        self._nursery.start_soon(self._run, job, turn)

    async def hello(self) -> Hello:
        """Begins a connection: whatever the last one left unacknowledged goes out again."""
        if self._card_search is not None:
            self._card_search.cancel()
        card, self._late_card = await self._fetch_card(logging.WARNING), None
        if card is None:
            self._card_search = trio.CancelScope()
            self._nursery.start_soon(self._keep_fetching_card, self._card_search)
        while self._in_flight:
            self._unsent.extendleft(reversed(self._in_flight.pop()))
        holding = {report.task: report.attempt for report in self._unsent}
        holding |= {job.task: job.attempt for job in self._jobs.values()}
        return Hello(self._id, self._capacity, holding, card)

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
            case Welcome():
                self._limits = Limits(max_request_bytes=frame.max_event_bytes, max_json_depth=frame.max_json_depth)

    async def next_frame(self) -> FromWorker:
        """Waits for something to send. Safe to cancel."""
        while self._late_card is None and not (self._unsent and len(self._in_flight) < BATCHES_IN_FLIGHT):
            self._may_send.clear()
            await self._may_send.wait()
        if self._late_card is not None:
            card, self._late_card = self._late_card, None
            return Describe(card)
        batch, size = [], 0
        while self._unsent and size < BATCH_BYTES:
            batch.append(self._unsent.popleft())
            size += len(batch[-1].event) + _REPORT_OVERHEAD_BYTES
        self._in_flight.append(batch)
        return Reports(batch)

    async def stop(self) -> None:
        """Ends all jobs, and waits until the node has what they had produced."""
        self._stopping = True
        for job in self._jobs.values():
            job.scope.cancel()
        while self._kept_bytes:
            await self._next_acknowledgement()

    def _start(self, delivery: Deliver) -> None:
        earlier = self._jobs.get(delivery.task)
        if self._stopping or (earlier is not None and earlier.attempt >= delivery.attempt):
            return
        if earlier is not None:
            earlier.scope.cancel()
        job = Job(delivery.task, delivery.attempt, delivery.request.message.task_id)
        self.adopt(job, 0, partial(self._backend.run, delivery))

    def _withdraw(self, frame: Withdraw) -> None:
        agent_task = frame.agent_task
        job = self._jobs.get(frame.task)
        if job is not None and job.attempt == frame.attempt:
            del self._jobs[frame.task]
            job.scope.cancel()
            agent_task = job.agent_task or agent_task
        if frame.cancel and agent_task:
            self._nursery.start_soon(self._cancel_at_agent, agent_task)

    async def _run(self, job: Job, turn: Callable[[Emit], Awaitable[None]]) -> None:
        with job.scope:
            try:
                await turn(partial(self._emit, job))
                if not job.stopped:
                    raise AgentFailed("The agent stopped without finishing the task.")
            except TurnLost:
                log.info("the agent has forgotten task %s", job.task)
            except Exception as error:
                expected = isinstance(error, AgentFailed)
                log.warning("task %s failed: %r", job.task, str(error), exc_info=not expected)
                reason = str(error) if expected else f"The agent crashed with {type(error).__name__}."
                self._keep(job, encode(status(State.FAILED, reason[: self._limits.max_request_bytes // 8])))
        if self._jobs.get(job.task) is job:
            del self._jobs[job.task]

    async def _emit(self, job: Job, event: Event) -> None:
        # The node would refuse these too, but only after they had clogged the connection that all tasks share.
        body, limits = encode(event), self._limits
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

    def _keep(self, job: Job, body: bytes) -> None:
        self._last_number += 1
        self._unsent.append(Report(self._last_number, job.task, job.attempt, msgspec.Raw(body)))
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

    async def _fetch_card(self, log_level: int) -> Card | None:
        try:
            with trio.fail_after(CARD_TIMEOUT_S):
                return await self._backend.card()
        except Exception as error:
            log.log(log_level, "no card from the agent yet: %r", str(error) or "it did not answer in time")
            return None

    async def _keep_fetching_card(self, scope: trio.CancelScope) -> None:
        with scope:
            card = None
            while card is None:
                await trio.sleep(CARD_RETRY_S)
                card = await self._fetch_card(logging.DEBUG)
            self._late_card = card
            self._may_send.set()
