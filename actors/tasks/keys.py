"""An idempotency key for a send. A message id alone lets other content, or a late retry, become a second task."""

from posthouse.actors.idempotency import Idempotency, IdempotencyConflict, RequestAttempt, idempotent
from posthouse.actors.tasks.ids import SAME_REQUEST_WINDOW_MS
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.wire.identity.principals import Principal


class SendKeyRecords(Actor):
    """Keyed by the sender's address id."""

    kind = "send-keys"


class BindKey(ActorMessage[int]):
    """Replies with the time of the key's first use."""

    attempt: RequestAttempt


@handler
@idempotent
def bind_key(records: SendKeyRecords, message: BindKey, change: Change) -> int:
    return change.now_ms


class SendKeys:
    def __init__(self, idempotency: Idempotency, system: ActorSystem, clock: Clock) -> None:
        self._idempotency, self._system, self._clock = idempotency, system, clock

    async def check(self, sender: Principal, key: str, request: object) -> None:
        """Passes only if sending `request` with `key` as its message id makes at most one task for that key."""
        assert sender.address_id is not None
        attempt = self._idempotency.attempt(sender, key, "send", sender.workspace_id, request)
        if self._clock.now_ms() - await self._system.ask(sender.address_id, BindKey(attempt)) >= SAME_REQUEST_WINDOW_MS:
            raise IdempotencyConflict(
                "this idempotency key was used over 24 hours ago; look for its task, or use a new key"
            )
