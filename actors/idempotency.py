"""The one idempotency mechanism: a keyed request takes effect once, and its retries get the first reply.

    class Capture(Message[Redemption]):
        attempt: Attempt

    @handler
    @idempotent
    def capture(account: Account, message: Capture, change: Change) -> Redemption: ...

The record commits with the effect. A refusal is not recorded, so its key can be tried again. Any actor can do this,
provided that the same request always reaches the same actor. A request that makes an actor names it by
`RequestAttempt.new_id`.

A record is kept for ever. Where a second run could move no money and lift no limit, use
`@idempotent_for_a_month`.
"""

import typing
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import msgspec

from posthouse.runtime.change import Change
from posthouse.storage import idempotency
from posthouse.storage.idempotency import RECORDS, Record
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import decoder, encode
from posthouse.wire.errors import Conflict
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ids import new_id
from posthouse.wire.spans import DAY_MS

Reply = TypeVar("Reply")
Function = TypeVar("Function", bound=Callable[[Any, Any, Change], Any])

# Only failed commits leave anything behind, and the store's unique index is the last word.
MAX_UNCOMMITTED = 100_000
MONTH_MS = 30 * DAY_MS


class IdempotencyConflict(Conflict):
    code = "IDEMPOTENCY_CONFLICT"


class Idempotency:
    def __init__(self, db: Reader, vault: Vault) -> None:
        self._db, self._vault = db, vault
        self._uncommitted: dict[tuple[str, str], tuple[Record, Change]] = {}

    def attempt(self, caller: Principal, key: str | None, *request: object) -> "RequestAttempt":
        """`request` is whatever tells this request from another: its operation, its target and its decoded body."""
        # All of an address's or a merchant's credentials are one caller, so a retry survives a change of token.
        who = caller.merchant_id or caller.address_id or caller.via
        # Keyed, because a request may hold a secret that a plain hash would let someone guess at.
        return RequestAttempt(self, who, key, self._vault.mac("idempotency", encode((who, key, request))))

    def first_reply(self, caller: str, key: str, fingerprint: bytes, change: Change) -> bytes | None:
        record, in_change = self._uncommitted.get((caller, key)) or (None, None)
        # The same request reaches the same actor, which commits one change at a time: any other change has failed.
        if record is None or (in_change is not change and record.fingerprint == fingerprint):
            record = idempotency.find(self._db, caller, key)
            if record is not None and record.expires_ms is not None and record.expires_ms <= change.now_ms:
                change.write(idempotency.forget(record))
                return None
        if record is not None and record.fingerprint != fingerprint:
            raise IdempotencyConflict("this idempotency key was already used for a different request")
        return record.reply if record else None

    def record(self, record: Record, change: Change) -> None:
        if len(self._uncommitted) >= MAX_UNCOMMITTED:
            self._uncommitted = {place: held for place, held in self._uncommitted.items() if held[1] is change}
        self._uncommitted[record.caller, record.key] = record, change
        change.write(RECORDS.insert(record))
        if record.expires_ms is not None:
            change.write(idempotency.forget_some_expired(change.now_ms))
        change.after(self._committed, record)

    def _committed(self, record: Record) -> None:
        self._uncommitted.pop((record.caller, record.key), None)


class RequestAttempt(msgspec.Struct, frozen=True):
    """One try at a request. With no key, every try takes effect."""

    records: Idempotency
    caller: str
    key: str | None
    fingerprint: bytes

    def new_id(self, prefix: str) -> str:
        """An id that every retry arrives at again."""
        return new_id(prefix) if self.key is None else f"{prefix}_{self.fingerprint[:12].hex()}"

    def once(
        self, change: Change, reply_type: type[Reply], act: Callable[[], Reply], lifetime_ms: int | None = None
    ) -> Reply:
        """The fields that a reply's class lists in `secret_fields` are recorded, and so replayed, as null."""
        if self.key is None:
            return act()
        if (first := self.records.first_reply(self.caller, self.key, self.fingerprint, change)) is not None:
            return typing.cast(Reply, decoder(reply_type).decode(first))
        reply = act()
        shown: Any = reply
        if secret_fields := getattr(reply, "secret_fields", ()):
            shown = msgspec.structs.replace(shown, **dict.fromkeys(secret_fields))
        expires_ms = None if lifetime_ms is None else change.now_ms + lifetime_ms
        record = Record(self.caller, self.key, self.fingerprint, encode(shown), change.now_ms, expires_ms)
        self.records.record(record, change)
        return reply


def idempotent(function: Function, lifetime_ms: int | None = None) -> Function:
    """For a handler whose message has an `attempt`."""
    reply_type = typing.get_type_hints(function)["return"]

    @wraps(function)
    def once(actor: Any, message: Any, change: Change) -> Any:
        return message.attempt.once(change, reply_type, lambda: function(actor, message, change), lifetime_ms)

    return typing.cast(Function, once)


def idempotent_for_a_month(function: Function) -> Function:
    """After 30 days the key is as good as new."""
    return idempotent(function, MONTH_MS)
