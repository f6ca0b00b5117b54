"""The Idempotency-Key header."""

import re

import msgspec
from quart import Request

from posthouse.actors.idempotency import Idempotency, RequestAttempt
from posthouse.wire.errors import Invalid
from posthouse.wire.identity.principals import Principal

HEADER = "Idempotency-Key"


class KeyRule(msgspec.Struct, frozen=True):
    pattern: re.Pattern[str]
    looks_like: str
    required: bool = True


# For merchants, webhooks, payments and services.
STRICT_KEY = KeyRule(re.compile(r"[A-Za-z0-9._:-]{1,200}"), "1 to 200 characters out of A-Z a-z 0-9 . _ : -")
LEDGER_KEY = KeyRule(re.compile(r".{1,255}"), "1 to 255 characters")
# For what does no harm if it is done twice.
OPTIONAL_KEY = msgspec.structs.replace(LEDGER_KEY, required=False)


class Attempts:
    def __init__(self, idempotency: Idempotency) -> None:
        self._idempotency = idempotency

    def of(self, request: Request, caller: Principal, body: object, rule: KeyRule) -> RequestAttempt:
        """`body` is the decoded one, so that spacing and the order of fields make no difference."""
        key = request.headers.get(HEADER)
        if rule.required if key is None else not rule.pattern.fullmatch(key):
            raise Invalid(f"this request needs an {HEADER} header of {rule.looks_like}")
        return self._idempotency.attempt(caller, key, request.method, request.path, body)
