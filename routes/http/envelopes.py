"""How each API family spells an error."""

import errno
from collections.abc import Callable

import msgspec
from quart import Response
from quart_trio.wrappers import TrioResponse

from posthouse.runtime.errors import NoAnswer, Overloaded
from posthouse.wire.a2a import jsonrpc, rest
from posthouse.wire.codec import Shape, encode
from posthouse.wire.errors import Refusal, Unauthenticated, Unavailable

# What a route may raise without it being a fault of the node's.
EXPECTED = (Refusal, NoAnswer)
OUT_OF_FILES = "the node has no file descriptors left; try again shortly"


class ReplyBroken(Exception):
    """A reply that has begun cannot be finished. Only a cut connection tells the caller so."""


def is_out_of_files(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


def as_refusal(error: Refusal | NoAnswer) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, Overloaded):
        return Unavailable(f"the node is too busy ({error}); try again shortly")
    return Unavailable(f"the outcome is unknown ({error}); retry with the same message id or idempotency key")


def json_response(body: bytes, status: int = 200) -> Response:
    return TrioResponse(body, status, content_type="application/json")


def secret_reply(reply: msgspec.Struct, status: int = 200) -> Response:
    response = json_response(encode(reply), status)
    response.headers["Cache-Control"] = "no-store"
    return response


def set_retry_after(response: Response, wait_s: int | None) -> None:
    if wait_s is not None:
        response.headers["Retry-After"] = str(wait_s)


class ErrorEnvelope(msgspec.Struct, frozen=True):
    shape: type
    spell: Callable[[Refusal], bytes]
    realm: str = "posthouse"

    def response(self, refusal: Refusal, body: bytes | None = None) -> Response:
        response = json_response(body or self.spell(refusal), refusal.status)
        set_retry_after(response, refusal.retry_after_s)
        if isinstance(refusal, Unauthenticated):
            response.headers["WWW-Authenticate"] = f'Bearer realm="{self.realm}"'
        return response


class ApiError(Shape):
    error: str
    code: str


API = ErrorEnvelope(ApiError, lambda refusal: encode(ApiError(str(refusal), refusal.code)))
JSON_RPC = ErrorEnvelope(jsonrpc.Outcome, lambda refusal: jsonrpc.failure(None, refusal))
REST = ErrorEnvelope(rest.RestError, rest.failure)


def redirect(url: str, status: int = 302) -> Response:
    return TrioResponse(b"", status, {"Location": url, "Cache-Control": "no-store"})
