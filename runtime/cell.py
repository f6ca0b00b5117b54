"""One actor's mailbox, turns and supervision."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec
import trio

from posthouse.runtime.actor import HANDLERS, HANDLERS_BY_NAME, Actor, Message, handler
from posthouse.runtime.change import Change, Job
from posthouse.runtime.errors import OutcomeUnknown, Overloaded
from posthouse.runtime.journal import Letter, Received, SetAside, StoreFailed
from posthouse.runtime.mailbox import Envelope
from posthouse.runtime.statistics import KindStatistics

if TYPE_CHECKING:
    from posthouse.runtime.system import ActorSystem

log = logging.getLogger(__name__)

RESTART_BUDGET = 10
RESTART_WINDOW_S = 10.0
STORE_RETRY_S = 0.25
CRASHES_BEFORE_SET_ASIDE = 3


class Kind(msgspec.Struct):
    actor_type: type[Actor]
    load: Callable[[str], Actor]
    statistics: KindStatistics


class Troubles:
    """What the supervisor remembers about an actor that has failed."""

    def __init__(self) -> None:
        self.restarts_at: deque[float] = deque(maxlen=RESTART_BUDGET)
        self.letter_crashes: Counter[int] = Counter()
        self.to_set_aside: SetAside | None = None
        self.turns_alone = 0
        self.suspended = False


class Cell:
    """Outlives the actor instances that it loads, so mail survives restarts.

    A turn takes a batch, runs its handlers and commits once. `busy` holds from when a turn is scheduled until its
    commit has ended, so between turns the store agrees with the actor.
    """

    __slots__ = (
        "_batch", "_jobs", "_kind", "_system", "_troubles",
        "actor", "busy", "has_letters", "idle_since", "key", "kind", "mailbox",
    )  # fmt: skip

    def __init__(self, system: "ActorSystem", kind: Kind, key: str) -> None:
        self._system = system
        self._kind = kind
        self._batch: list[Envelope] = []
        self._jobs: set[trio.CancelScope] = set()
        self._troubles: Troubles | None = None
        self.kind = kind.actor_type.kind
        self.key = key
        self.actor: Actor | None = None
        self.mailbox: list[Envelope] = []
        self.has_letters = False
        self.busy = False
        self.idle_since = 0.0

    def admit(self, envelope: Envelope) -> None:
        """Takes a message from outside the system, unless that would grow a backlog without bound."""
        if self._troubles is not None and self._troubles.suspended:
            reason = "keeps crashing and is paused"
        elif len(self.mailbox) >= self._kind.actor_type.mailbox_capacity:
            reason = f"has {len(self.mailbox)} messages waiting"
        else:
            self.mailbox.append(envelope)
            self.wake()
            return
        self._kind.statistics.shed += 1
        raise Overloaded(f"the {self.kind} {reason}")

    def wake(self) -> None:
        if not self.busy:
            self.busy = True
            self._system.schedule(self)

    def tell(self, key: str, message: Message[Any]) -> None:
        self._system.tell(key, message)

    def announce(self, letter: Letter) -> None:
        if letter.due_ms <= self._system.clock.now_ms():
            self._system.announce(letter.kind, letter.key)

    def start(self, job: Job) -> None:
        scope = trio.CancelScope()
        self._jobs.add(scope)
        self._system.spawn(self._run_job, job, scope)

    def take_turn(self) -> None:
        change = Change(self, self._system.clock.now_ms())
        try:
            if self._troubles is not None and self._troubles.to_set_aside is not None:
                change.write(self._troubles.to_set_aside)
                self._troubles.to_set_aside = None
            else:
                self._handle_batch(change)
        except Exception as error:
            self._crashed(error)
            return
        if change.records:
            self._system.stage(self, change)
        else:
            self.committed(change, None)

    def committed(self, change: Change, error: Exception | None) -> None:
        if isinstance(error, StoreFailed):
            self._store_failed(error)
            return
        if error is not None:
            self._crashed(error)
            return
        for effect, arguments in change.effects:
            try:
                effect(*arguments)
            except Exception:
                log.exception("an effect of %s %s failed after its commit", self.kind, self.key)
        batch, self._batch = self._batch, []
        for envelope in batch:
            if envelope.answer is not None:
                envelope.answer.give()
            elif envelope.letter is not None and self._troubles is not None:
                del self._troubles.letter_crashes[envelope.letter.id]  # The store gives its id to a later letter.
        self._kind.statistics.handled += len(batch)
        self._end_turn()

    def may_retire(self, now: float) -> bool:
        if self.busy or self._jobs:
            return False
        linger_s = 0.0 if self.actor is None else self.actor.linger_s()
        # Retiring would forget the restarts that count against the budget.
        return now - self.idle_since >= (linger_s if self._troubles is None else max(linger_s, RESTART_WINDOW_S))

    def discard_actor(self) -> None:
        for scope in self._jobs:
            scope.cancel()
        actor, self.actor = self.actor, None
        if actor is not None:
            actor.close()

    def _handle_batch(self, change: Change) -> None:
        self._take_batch(change)
        if self.actor is None:
            self.actor = self._kind.load(self.key)
        for envelope in self._batch:
            self._handle(envelope, change)
        self.actor.end_batch(change)

    def _take_batch(self, change: Change) -> None:
        limit = self._kind.actor_type.batch_limit
        if self._troubles is not None and self._troubles.turns_alone:
            self._troubles.turns_alone -= 1
            limit = 1
        if self.has_letters:
            # Half a batch, so that a backlog on disk does not starve askers.
            share = max(1, limit // 2)
            letters = self._system.journal.letters(self.kind, self.key, change.now_ms, share)
            self.has_letters = len(letters) == share
            self._batch += [Envelope(None, letter=letter) for letter in letters]
            change.write(*[Received(letter.id) for letter in letters])
            limit -= len(letters)
        self._batch += self.mailbox[:limit]
        del self.mailbox[:limit]

    def _handle(self, envelope: Envelope, change: Change) -> None:
        message, answer = envelope.message, envelope.answer
        if envelope.letter is not None:
            message_type = HANDLERS_BY_NAME[envelope.letter.name].message_type
            message = msgspec.json.decode(envelope.letter.body, type=message_type)
        assert message is not None
        records, effects = len(change.records), len(change.effects)
        try:
            reply = HANDLERS[type(message)].function(self.actor, message, change)
        except self._system.refusal_type as refusal:
            if envelope.letter is not None:
                raise  # Nobody would hear the refusal, and the work would be lost.
            del change.records[records:], change.effects[effects:]
            self._kind.statistics.refused += 1
            if answer is not None:
                answer.error = refusal
        else:
            if answer is not None:
                answer.value, answer.error = reply, None

    def _end_turn(self) -> None:
        if self.mailbox or self.has_letters:
            self._system.schedule(self)
            return
        self.busy = False
        self.idle_since = now = trio.current_time()
        if self.may_retire(now):
            self._system.retire(self)

    def _store_failed(self, error: StoreFailed) -> None:
        batch, self._batch = self._batch, []
        self.discard_actor()
        for envelope in batch:
            if envelope.answer is not None:
                envelope.answer.fail(OutcomeUnknown(f"the store could not commit: {error}"))
        # Askers retry for themselves. Nobody else would retry the rest.
        self._put_back([envelope for envelope in batch if envelope.answer is None])
        self._system.spawn(self._restart_after, STORE_RETRY_S)

    def _crashed(self, error: Exception) -> None:
        log.error("%s %s crashed", self.kind, self.key, exc_info=error)
        batch, self._batch = self._batch, []
        self.discard_actor()
        troubles = self._troubles = self._troubles or Troubles()
        if len(batch) > 1:
            troubles.turns_alone = len(batch)
            self._put_back(batch)
        elif batch:
            self._blame(batch[0], error, troubles)

        self._kind.statistics.restarts += 1
        now = trio.current_time()
        troubles.restarts_at.append(now)
        pause_s = troubles.restarts_at[0] + RESTART_WINDOW_S - now
        if len(troubles.restarts_at) < RESTART_BUDGET or pause_s <= 0:
            self._system.schedule(self)
            return
        troubles.suspended = True
        for envelope in self.mailbox:
            if envelope.answer is not None:
                envelope.answer.fail(Overloaded(f"the {self.kind} keeps crashing and is paused"))
        self.mailbox = [envelope for envelope in self.mailbox if envelope.answer is None]
        self._system.spawn(self._restart_after, pause_s)

    def _blame(self, envelope: Envelope, error: Exception, troubles: Troubles) -> None:
        if envelope.answer is not None:
            envelope.answer.fail(OutcomeUnknown(f"the {self.kind} crashed"))
        elif envelope.letter is not None:
            letter_id = envelope.letter.id
            self.has_letters = True
            troubles.letter_crashes[letter_id] += 1
            if troubles.letter_crashes[letter_id] >= CRASHES_BEFORE_SET_ASIDE:
                del troubles.letter_crashes[letter_id]
                troubles.to_set_aside = SetAside(letter_id, f"{type(error).__name__}: {error}")
                self._kind.statistics.set_aside += 1
            else:
                troubles.turns_alone += 1
        elif not isinstance(envelope.message, _JobCrashed):
            # Nobody would tell it again, so it gets as many tries as a letter.
            envelope.crashes += 1
            if envelope.crashes < CRASHES_BEFORE_SET_ASIDE:
                self._put_back([envelope])
                troubles.turns_alone += 1

    def _put_back(self, envelopes: list[Envelope]) -> None:
        self.mailbox[:0] = [envelope for envelope in envelopes if envelope.letter is None]
        self.has_letters |= any(envelope.letter is not None for envelope in envelopes)

    async def _restart_after(self, pause_s: float) -> None:
        await trio.sleep(pause_s)
        if self._troubles is not None:
            self._troubles.suspended = False
        self._system.schedule(self)

    async def _run_job(self, job: Job, scope: trio.CancelScope) -> None:
        try:
            with scope:
                try:
                    await job()
                except Exception as error:
                    # The crash takes its turn like a message, because a commit may be under way.
                    self.mailbox.append(Envelope(_JobCrashed(error)))
                    self.wake()
        finally:
            self._jobs.discard(scope)
            self.idle_since = trio.current_time()


class _JobCrashed(Message[None]):
    error: Exception


@handler
def _raise_crash(actor: Actor, message: _JobCrashed, change: Change) -> None:
    raise RuntimeError("a job crashed") from message.error
