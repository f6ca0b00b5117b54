"""The reply that a caller of `ActorSystem.ask` waits for."""

from typing import Generic

import trio
from outcome import Error, Outcome, Value

from posthouse.runtime.actor import Reply


class PendingReply(Generic[Reply]):
    """The reply to one message, once it is known."""

    __slots__ = ("_asker", "error", "is_known", "value")

    value: Reply

    def __init__(self) -> None:
        self.is_known = False
        self.error: Exception | None = None
        self._asker: trio.lowlevel.Task | None = None

    def give(self) -> None:
        self.is_known = True
        if self._asker is not None:
            self._wake(Value(None))

    def fail(self, error: Exception) -> None:
        self.error = error
        self.give()

    def stop_waiting(self, error: Exception) -> None:
        """Leaves `value` and `error` to the actor, which may still be at work."""
        self._wake(Error(error))

    async def wait(self) -> None:
        """Suspends the caller without a trio.Event or a cancel scope, which were 10% of an A2A task's CPU time."""
        self._asker = trio.lowlevel.current_task()
        await trio.lowlevel.wait_task_rescheduled(self._abort)

    def unwrap(self) -> Reply:
        if self.error is None:
            return self.value
        try:
            raise self.error
        finally:
            self.error = None  # Its traceback leads back here, and that cycle would keep a whole request in memory.

    def _wake(self, outcome: Outcome[None]) -> None:
        if self._asker is not None:
            trio.lowlevel.reschedule(self._asker, outcome)
            self._asker = None

    def _abort(self, _: object) -> trio.lowlevel.Abort:
        self._asker = None
        return trio.lowlevel.Abort.SUCCEEDED
