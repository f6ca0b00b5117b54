"""The one family of domain errors. Each API maps it to its own envelope at the edge."""

import math
from typing import ClassVar


class Refusal(Exception):
    """A request that was declined, changing nothing. The message is for the caller, and names the cause."""

    code: ClassVar[str]
    status: ClassVar[int]
    retry_after_s: int | None = None


class Invalid(Refusal):
    code, status = "INVALID_REQUEST", 400


class Malformed(Invalid):
    """Not JSON at all."""


class Unauthenticated(Refusal):
    code, status = "UNAUTHENTICATED", 401


class Forbidden(Refusal):
    code, status = "FORBIDDEN", 403


class NotFound(Refusal):
    code, status = "NOT_FOUND", 404


class MethodNotAllowed(Refusal):
    code, status = "METHOD_NOT_ALLOWED", 405


class TimedOut(Refusal):
    code, status = "REQUEST_TIMEOUT", 408


class Conflict(Refusal):
    code, status = "CONFLICT", 409


class Gone(Refusal):
    code, status = "GONE", 410


class TooLarge(Refusal):
    code, status = "TOO_LARGE", 413


class UnsupportedMedia(Refusal):
    code, status = "UNSUPPORTED_MEDIA_TYPE", 415


class RateLimited(Refusal):
    code, status = "RATE_LIMITED", 429

    def __init__(self, message: str, retry_after_s: float) -> None:
        super().__init__(message)
        self.retry_after_s = math.ceil(retry_after_s)


class Internal(Refusal):
    """A fault of the node's own, which the log describes."""

    code, status = "INTERNAL_ERROR", 500


class Unavailable(Refusal):
    """The one member that is no refusal: the outcome is unknown, and the caller should retry with the same key."""

    code, status = "UNAVAILABLE", 503
    retry_after_s = 1


class NotConfigured(Refusal):
    code, status = "NOT_CONFIGURED", 503
