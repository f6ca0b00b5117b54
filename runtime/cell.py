"""One actor's mailbox, turns and supervision."""

import logging
from collections import Counter, deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import msgspec
import trio

from posthouse.runtime.actor import HANDLERS, HANDLERS_BY_NAME, Actor, ActorMessage, handler
from posthouse.runtime.change import Change, Job
from posthouse.runtime.errors import OutcomeUnknown, Overloaded
from posthouse.runtime.journal import Letter, LetterReceived, SetAside, StoreFailed
from posthouse.runtime.replies import PendingReply
from posthouse.runtime.statistics import KindStatistics

if TYPE_CHECKING:
    from posthouse.runtime.system import ActorSystem

log = logging.getLogger(__name__)

RESTART_BUDGET = 10
RESTART_WINDOW_S = 10.0
STORE_RETRY_S = 0.25
CRASHES_BEFORE_SET_ASIDE = 3


class MailboxEntry:
    """One entry of a batch: an ask has an answer, a durable message has a letter, and a tell has neither."""

    __slots__ = ("answer", "crashes", "letter", "message")

    def __init__(
        self, message: ActorMessage[Any] | None, answer: PendingReply[Any] | None = None, letter: Letter | None = None
    ) -> None:
        self.message = message
        self.answer = answer
        self.letter = letter
        self.crashes = 0


class ActorKind(msgspec.Struct):
    actor_type: type[Actor]
    load: Callable[[str], Actor]
    statistics: KindStatistics


class RestartHistory:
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
        "_batch",
        "_history",
        "_jobs",
        "_kind",
        "_system",
        "actor",
        "busy",
        "has_letters",
        "idle_since",
        "key",
        "kind",
        "mailbox",
    )  # fmt: skip

    def __init__(self, system: "ActorSystem", kind: ActorKind, key: str) -> None:
        self._system = system
        self._kind = kind
        self._batch: list[MailboxEntry] = []
        self._jobs: set[trio.CancelScope] = set()
        self._history: RestartHistory | None = None
        self.kind = kind.actor_type.kind
        self.key = key
        self.actor: Actor | None = None
        self.mailbox: list[MailboxEntry] = []
        self.has_letters = False
        self.busy = False
        self.idle_since = 0.0

    def admit(self, entry: MailboxEntry) -> None:
        """Takes a message from outside the system, unless that would grow a backlog without bound."""
        if self._history is not None and self._history.suspended:
            reason = "keeps crashing and is paused"
        elif len(self.mailbox) >= self._kind.actor_type.mailbox_capacity:
            reason = f"has {len(self.mailbox)} messages waiting"
        else:
            self.mailbox.append(entry)
            self.wake()
            return
        self._kind.statistics.shed += 1
        raise Overloaded(f"the {self.kind} {reason}")

    def wake(self) -> None:
        if not self.busy:
            self.busy = True
            self._system.schedule(self)

    def tell(self, key: str, message: ActorMessage[Any]) -> None:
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
            if self._history is not None and self._history.to_set_aside is not None:
                change.write(self._history.to_set_aside)
                self._history.to_set_aside = None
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
        for entry in batch:
            if entry.answer is not None:
                entry.answer.give()
            elif entry.letter is not None and self._history is not None:
                del self._history.letter_crashes[entry.letter.id]  # The store gives its id to a later letter.
        self._kind.statistics.handled += len(batch)
        self._end_turn()

    def may_retire(self, now: float) -> bool:
        if self.busy or self._jobs:
            return False
        linger_s = 0.0 if self.actor is None else self.actor.linger_s()
        # Retiring would forget the restarts that count against the budget.
        return now - self.idle_since >= (linger_s if self._history is None else max(linger_s, RESTART_WINDOW_S))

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
        for entry in self._batch:
            self._handle(entry, change)
        self.actor.end_batch(change)

    def _take_batch(self, change: Change) -> None:
        limit = self._kind.actor_type.batch_limit
        if self._history is not None and self._history.turns_alone:
            self._history.turns_alone -= 1
            limit = 1
        if self.has_letters:
            # Half a batch, so that a backlog on disk does not starve askers.
            share = max(1, limit // 2)
            letters = self._system.journal.letters(self.kind, self.key, change.now_ms, share)
            self.has_letters = len(letters) == share
            self._batch += [MailboxEntry(None, letter=letter) for letter in letters]
            change.write(*[LetterReceived(letter.id) for letter in letters])
            limit -= len(letters)
        self._batch += self.mailbox[:limit]
        del self.mailbox[:limit]

    def _handle(self, entry: MailboxEntry, change: Change) -> None:
        message, answer = entry.message, entry.answer
        if entry.letter is not None:
            message_type = HANDLERS_BY_NAME[entry.letter.name].message_type
            message = msgspec.json.decode(entry.letter.body, type=message_type)
        assert message is not None
        records, effects = len(change.records), len(change.effects)
        try:
            reply = HANDLERS[type(message)].function(self.actor, message, change)
        except self._system.refusal_type as refusal:
            if entry.letter is not None:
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
        for entry in batch:
            if entry.answer is not None:
                entry.answer.fail(OutcomeUnknown(f"the store could not commit: {error}"))
        # Askers retry for themselves. Nobody else would retry the rest.
        self._put_back([entry for entry in batch if entry.answer is None])
        self._system.spawn(self._restart_after, STORE_RETRY_S)

    def _crashed(self, error: Exception) -> None:
        log.error("%s %s crashed", self.kind, self.key, exc_info=error)
        batch, self._batch = self._batch, []
        self.discard_actor()
        history = self._history = self._history or RestartHistory()
        if len(batch) > 1:
            history.turns_alone = len(batch)
            self._put_back(batch)
        elif batch:
            self._blame(batch[0], error, history)

        self._kind.statistics.restarts += 1
        now = trio.current_time()
        history.restarts_at.append(now)
        pause_s = history.restarts_at[0] + RESTART_WINDOW_S - now
        if len(history.restarts_at) < RESTART_BUDGET or pause_s <= 0:
            self._system.schedule(self)
            return
        history.suspended = True
        for entry in self.mailbox:
            if entry.answer is not None:
                entry.answer.fail(Overloaded(f"the {self.kind} keeps crashing and is paused"))
        self.mailbox = [entry for entry in self.mailbox if entry.answer is None]
        self._system.spawn(self._restart_after, pause_s)

    def _blame(self, entry: MailboxEntry, error: Exception, history: RestartHistory) -> None:
        if entry.answer is not None:
            entry.answer.fail(OutcomeUnknown(f"the {self.kind} crashed"))
        elif entry.letter is not None:
            letter_id = entry.letter.id
            self.has_letters = True
            history.letter_crashes[letter_id] += 1
            if history.letter_crashes[letter_id] >= CRASHES_BEFORE_SET_ASIDE:
                del history.letter_crashes[letter_id]
                history.to_set_aside = SetAside(letter_id, f"{type(error).__name__}: {error}")
                self._kind.statistics.set_aside += 1
            else:
                history.turns_alone += 1
        elif not isinstance(entry.message, _JobCrashed):
            # Nobody would tell it again, so it gets as many tries as a letter.
            entry.crashes += 1
            if entry.crashes < CRASHES_BEFORE_SET_ASIDE:
                self._put_back([entry])
                history.turns_alone += 1

    def _put_back(self, entries: list[MailboxEntry]) -> None:
        self.mailbox[:0] = [entry for entry in entries if entry.letter is None]
        self.has_letters |= any(entry.letter is not None for entry in entries)

    async def _restart_after(self, pause_s: float) -> None:
        await trio.sleep(pause_s)
        if self._history is not None:
            self._history.suspended = False
        self._system.schedule(self)

    async def _run_job(self, job: Job, scope: trio.CancelScope) -> None:
        try:
            with scope:
                try:
                    await job()
                except Exception as error:
                    # The crash takes its turn like a message, because a commit may be under way.
                    self.mailbox.append(MailboxEntry(_JobCrashed(error)))
                    self.wake()
        finally:
            self._jobs.discard(scope)
            self.idle_since = trio.current_time()


class _JobCrashed(ActorMessage[None]):
    error: Exception


@handler
def _raise_crash(actor: Actor, message: _JobCrashed, change: Change) -> None:
    raise RuntimeError("a job crashed") from message.error
