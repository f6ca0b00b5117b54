"""Checking an answer against its form."""

import signal
import sys

import trio
from msgspec import Raw

from posthouse.runtime.semaphores import KeyedSemaphores
from posthouse.wire.codec import encode
from posthouse.wire.errors import Invalid, Unavailable
from posthouse.wire.tasks.questions import Form

CHECKS_AT_ONCE = 2
PATIENCE_S = 30
_CHECKER = (sys.executable, "-P", "-m", "posthouse.providers.schema_check")


class Forms:
    def __init__(self) -> None:
        self._slots = trio.CapacityLimiter(CHECKS_AT_ONCE)
        # A workspace has one check running or in line, so its backlog cannot get ahead of another's answer.
        self._shares = KeyedSemaphores(1)

    async def check(self, workspace_id: str | None, form: Form, data: Raw) -> None:
        with trio.move_on_after(PATIENCE_S) as patience:
            async with self._shares.of(workspace_id), self._slots:
                given = encode((form.schema, data))
                checker = await trio.run_process(_CHECKER, stdin=given, capture_stdout=True, check=False)
        if patience.cancelled_caught:
            raise Unavailable(f"this answer waited {PATIENCE_S} s behind other forms' checks; try again shortly")
        if checker.returncode == -signal.SIGPROF:
            raise Invalid("checking `data` against this form takes too long")
        checker.check_returncode()
        if checker.stdout:
            raise Invalid(checker.stdout.decode())
