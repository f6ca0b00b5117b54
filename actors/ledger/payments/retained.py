"""An operation that lacked funds, kept with a top-up and done once that is paid."""

from abc import ABC, abstractmethod

import msgspec
from msgspec import Raw

from posthouse.actors.idempotency import Idempotency, RequestAttempt
from posthouse.actors.identity import Authenticator
from posthouse.storage.ledger.payments import TopUp
from posthouse.storage.vault import Vault
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid, Refusal, TooLarge, Unauthenticated, Unavailable
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.payments import Retain, Retained, RetainedError

MAX_REQUEST_BYTES = 256 * 1024


class Retainable(ABC):
    """Subclasses are listed in actors/assembly.py."""

    operation: str

    @abstractmethod
    def check(self, request: Raw) -> None:
        """Refuses a request that could never run."""

    @abstractmethod
    async def run(self, caller: Principal, attempt: RequestAttempt, request: Raw, within_task: str) -> object:
        """Takes the path of a new request, so that every cap and budget applies. A repeat has the same attempt."""


class _RetainedRequest(msgspec.Struct):
    caller: Principal
    body: Raw
    # Its `Lagrange-Task`.
    within_task: str = ""


class Retainer:
    def __init__(
        self, vault: Vault, idempotency: Idempotency, authenticator: Authenticator, operations: list[Retainable]
    ) -> None:
        self._vault, self._idempotency, self._authenticator = vault, idempotency, authenticator
        self._operations = {retainable.operation: retainable for retainable in operations}

    def seal(self, top_up_id: str, caller: Principal, retain: Retain, within_task: str) -> bytes:
        if retain.operation not in self._operations:
            raise Invalid(f"retain.operation must be one of: {', '.join(self._operations)}")
        if len(retain.request) > MAX_REQUEST_BYTES:
            raise TooLarge(f"retain.request is larger than {MAX_REQUEST_BYTES} bytes")
        self._operations[retain.operation].check(retain.request)
        return self._vault.seal(encode(_RetainedRequest(caller, retain.request, within_task)), top_up_id)

    async def resume(self, top_up: TopUp) -> TopUp:
        assert top_up.operation is not None
        assert top_up.sealed_request is not None
        request = decode(self._vault.unseal(top_up.sealed_request, top_up.id), _RetainedRequest)
        # No header holds a line break, so no caller can have used this key.
        attempt = self._idempotency.attempt(request.caller, f"retained\n{top_up.id}")
        try:
            if not self._authenticator.is_current(request.caller):
                raise Unauthenticated("the credential that asked for this has since been revoked")
            operation = self._operations[top_up.operation]
            result = await operation.run(request.caller, attempt, request.body, request.within_task)
            outcome = Retained(top_up.operation, "done", result)
        except Unavailable:
            raise
        except Refusal as refusal:
            outcome = Retained(top_up.operation, "refused", error=RetainedError(refusal.code, str(refusal)))
        sealed_outcome = self._vault.seal(encode(outcome), top_up.id)
        return msgspec.structs.replace(top_up, sealed_request=None, sealed_outcome=sealed_outcome)

    def view(self, top_up: TopUp, with_result: bool) -> Retained | None:
        if top_up.operation is None:
            return None
        if top_up.sealed_outcome is None:
            return Retained(top_up.operation, "waiting" if top_up.sealed_request else "dropped")
        outcome = decode(self._vault.unseal(top_up.sealed_outcome, top_up.id), Retained)
        return outcome if with_result else msgspec.structs.replace(outcome, result=None)
