"""Task tokens. Each delivery carries one, which acts as the address within that task and for that attempt alone.

A token is the task's id and a keyed hash of its present attempt, so it needs no stored row.
"""

import hmac
import re
from math import inf

from posthouse.actors.identity import AddressBook, CredentialSource, is_live
from posthouse.storage.cache import RowChanges
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.storage.vault import Vault
from posthouse.wire.errors import Unauthenticated
from posthouse.wire.identity.principals import Audience, Principal, Via
from posthouse.wire.tasks.lifecycle import Phase

PREFIX = "lgt_"
_TOKEN = re.compile(rf"{PREFIX}([0-9a-f-]{{36}})_[0-9a-f]{{32}}")


class TaskTokens(CredentialSource):
    via = Via.ADDRESS_TOKEN

    def __init__(self, db: Reader, vault: Vault, book: AddressBook, changes: RowChanges) -> None:
        self._db, self._mac, self._book, self._changes = db, vault.mac, book, changes
        # The leased tasks whose token has been shown, and may so be cached or hold a stream open.
        self._in_use: set[str] = set()

    def token_for(self, row: TaskRow) -> str:
        # A restored store can repeat an attempt's number, so the worker's id is part of it.
        return f"{PREFIX}{row.id}_{self._mac('task token', f'{row.id} {row.attempt} {row.worker_id}'.encode()).hex()}"

    def lease_ended(self, task_id: str) -> None:
        """Has the task's token checked again, so that it stops working at once and its streams end."""
        if task_id in self._in_use:
            self._in_use.remove(task_id)
            self._changes.publish({_credential_id(task_id)})

    def recognises(self, token: str) -> bool:
        return token.startswith(PREFIX)

    def identified(self, caller: Principal) -> bool:
        return caller.task_id is not None

    async def identify(self, token: str, workspace_slug: str) -> tuple[Principal, float]:
        parts = _TOKEN.fullmatch(token)
        row = tasks.by_id(self._db, parts[1]) if parts else None
        if row is None or not hmac.compare_digest(token, self.token_for(row)) or not (caller := self._bearer(row)):
            raise Unauthenticated("this task token is unknown, or its attempt at the task is over")
        return caller, inf

    def is_current(self, caller: Principal) -> bool:
        row = tasks.by_id(self._db, caller.task_id or "")
        return row is not None and self._bearer(row) == caller

    def _bearer(self, row: TaskRow) -> Principal | None:
        address = self._book.get(row.address_id)
        if row.phase is not Phase.LEASED or not is_live(address):
            return None
        self._in_use.add(row.id)
        return Principal(
            self.via,
            _credential_id(row.id),
            address.id,
            address.handle,
            address.workspace_id,
            audience=Audience.TASK,
            task_id=row.id,
            attempt=row.attempt,
            retry_of=tuple(earlier.id for earlier in tasks.retried(self._db, row)),
        )


def _credential_id(task_id: str) -> str:
    return f"task:{task_id}"
