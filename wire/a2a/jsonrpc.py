"""JSON-RPC 2.0 envelopes."""

from typing import Literal

import msgspec
from msgspec import UNSET, Raw, UnsetType

from posthouse.wire.a2a.errors import code_and_reason, error_details
from posthouse.wire.a2a.proto import ABSENT
from posthouse.wire.codec import encode
from posthouse.wire.errors import Refusal

CallId = str | int | float | None


class Call(msgspec.Struct):
    """Without `id` it is a notification, which gets no response."""

    jsonrpc: Literal["2.0"]
    method: str
    id: CallId | UnsetType = UNSET
    params: Raw = Raw(b"{}")


class Failure(msgspec.Struct, omit_defaults=True):
    code: int
    message: str = ""
    data: Raw = ABSENT


class Outcome(msgspec.Struct, omit_defaults=True):
    """A response: one of `result` and `error`."""

    jsonrpc: Literal["2.0"]
    id: CallId
    result: Raw = ABSENT
    error: Failure | None = None


def success(call_id: CallId, result: bytes) -> bytes:
    return b'{"jsonrpc":"2.0","id":%b,"result":%b}' % (encode(call_id), result)


def around_result(call_id: CallId) -> tuple[bytes, bytes]:
    """What a success has before and after its result."""
    return success(call_id, b"")[:-1], b"}"


def failure(call_id: CallId, refusal: Refusal) -> bytes:
    code, _ = code_and_reason(refusal)
    return encode(Outcome("2.0", call_id, error=Failure(code, str(refusal), Raw(encode(error_details(refusal))))))
