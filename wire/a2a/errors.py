"""The errors that A2A defines, and the JSON-RPC code and reason of every refusal."""

from posthouse.wire.errors import (
    Forbidden,
    Invalid,
    Malformed,
    NotFound,
    Refusal,
    TooLarge,
    Unauthenticated,
    UnsupportedMedia,
)


class TaskNotFound(NotFound):
    def __init__(self) -> None:
        super().__init__("no such task")


class TaskNotCancelable(Invalid):
    status = 409


class UnsupportedOperation(Invalid):
    pass


class ExtensionRequired(Invalid):
    pass


class VersionNotSupported(Invalid):
    pass


class InvalidRequest(Invalid):
    """Not a JSON-RPC request."""


class MethodNotFound(NotFound):
    pass


TASK_NOT_FOUND = -32001
UNSUPPORTED_OPERATION = -32004
# JSON-RPC leaves this code to servers, and A2A does not use it.
_SERVER_ERROR = -32000

_CODES: dict[type[Refusal], tuple[int, str]] = {
    TaskNotFound: (TASK_NOT_FOUND, "TASK_NOT_FOUND"),
    TaskNotCancelable: (-32002, "TASK_NOT_CANCELABLE"),
    UnsupportedOperation: (UNSUPPORTED_OPERATION, "UNSUPPORTED_OPERATION"),
    UnsupportedMedia: (-32005, "CONTENT_TYPE_NOT_SUPPORTED"),
    ExtensionRequired: (-32008, "EXTENSION_SUPPORT_REQUIRED"),
    VersionNotSupported: (-32009, "VERSION_NOT_SUPPORTED"),
    Malformed: (-32700, "PARSE_ERROR"),
    InvalidRequest: (-32600, "INVALID_REQUEST"),
    TooLarge: (-32600, "INVALID_REQUEST"),
    MethodNotFound: (-32601, "METHOD_NOT_FOUND"),
    Invalid: (-32602, "INVALID_PARAMS"),
    Unauthenticated: (_SERVER_ERROR, "UNAUTHENTICATED"),
    Forbidden: (_SERVER_ERROR, "UNAUTHORIZED"),
}


def code_and_reason(refusal: Refusal) -> tuple[int, str]:
    for refusal_type in type(refusal).__mro__:
        if refusal_type in _CODES:
            return _CODES[refusal_type]
    return (-32603, "INTERNAL_ERROR") if refusal.status >= 500 else (_SERVER_ERROR, refusal.code)


def error_details(refusal: Refusal) -> list[dict[str, str]]:
    _, reason = code_and_reason(refusal)
    return [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "domain": "a2a-protocol.org"}]
