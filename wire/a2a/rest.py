"""The errors of the HTTP+JSON binding, which are spelled as google.rpc.Status."""

from posthouse.wire.a2a.errors import code_and_reason, error_details
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.codec import encode
from posthouse.wire.errors import Refusal

_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    405: "UNIMPLEMENTED",
    408: "DEADLINE_EXCEEDED",
    415: "INVALID_ARGUMENT",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
    503: "UNAVAILABLE",
}
# JSON-RPC's own codes, for requests that are wrong whatever the state of things.
_HIGHEST_STANDARD_CODE = -32600


class RestFailure(Proto):
    code: int
    status: str
    message: str
    details: list[dict[str, str]]


class RestError(Proto):
    error: RestFailure


def failure(refusal: Refusal) -> bytes:
    code, _ = code_and_reason(refusal)
    otherwise = "INVALID_ARGUMENT" if code <= _HIGHEST_STANDARD_CODE else "FAILED_PRECONDITION"
    name = _STATUS_NAMES.get(refusal.status, otherwise)
    return encode(RestError(RestFailure(refusal.status, name, str(refusal), error_details(refusal))))
