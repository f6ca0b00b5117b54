"""Task and context ids. They are keyed hashes, which gives two rules without a table for either:

- A retry of a message gets the id that its first try got, so it finds that task and makes no second one.
- An agent sees a context id that depends on the sender, so two senders never share a conversation.
"""

import hmac
import os
import random

from posthouse.storage.tasks.tasks import TaskRow
from posthouse.storage.vault import Vault
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.codec import encode
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ids import as_uuid

SAME_REQUEST_WINDOW_MS = 24 * 3600 * 1000
_NONCE_CHARACTERS = 18


class TaskIds:
    def __init__(self, vault: Vault) -> None:
        self._mac = vault.mac
        self._last_nonce = 0

    def fingerprint(self, sender: Principal, address_id: str, request: SendRequest) -> str | None:
        """The same for a retry, and for nothing else. Anonymous callers have none."""
        if sender.address_id is None:
            return None
        return self.digest(sender.address_id, sender.workspace_id, address_id, request.message, request.metadata)

    def digest(self, *content: object) -> str:
        return self._mac("fingerprint", encode(content)).hex()

    def call_id(self, parent: TaskRow, digest: str, ordinal: int) -> str:
        return as_uuid(self._mac("call", f"{parent.id} {parent.turn_seq} {digest} {ordinal}".encode()))

    def retry_id(self, failed_id: str) -> str:
        """A failed task has one retry, however often that is asked for."""
        return as_uuid(self._mac("retry", failed_id.encode()))

    def task_id(self, fingerprint: str | None, generation: int) -> str:
        """A retry derives the same id, so it reaches the same actor, even while the first try is still being stored."""
        if fingerprint is None:
            return as_uuid(os.urandom(16))
        return as_uuid(self._mac("task", f"{fingerprint} {generation}".encode()))

    def new_context_id(self, now_ms: int) -> str:
        """Its first half rises with time, so that new tasks share a page of their index. Nobody can guess the rest."""
        self._last_nonce = max(self._last_nonce + 1, now_ms << 16 | random.getrandbits(15))
        digits = f"{self._last_nonce:015x}"
        return self._sign_context(f"{digits[:8]}-{digits[8:12]}-4{digits[12:]}")

    def context_at_agent(self, task: TaskRow) -> str:
        """A context belongs to its sender: two who pick the same id get different conversations.

        Anonymous callers cannot be told apart, so for them only an id that the node made up continues a conversation.
        """
        owner = task.sender_id
        if owner is None:
            minted = self._sign_context(task.context_id[:_NONCE_CHARACTERS])
            owner = "" if hmac.compare_digest(minted.encode(), task.context_id.encode()) else task.id
        return as_uuid(
            self._mac("agent context", encode((task.address_id, owner, task.sender_workspace_id, task.context_id)))
        )

    def _sign_context(self, nonce: str) -> str:
        return nonce + as_uuid(self._mac("context", nonce.encode()))[_NONCE_CHARACTERS:]
