"""The ways in which an A2A agent can be spoken to. Callers deal only in the methods and types of 1.0."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

import httpx
import msgspec
from msgspec import Raw

from posthouse.providers.agents.backend import AgentFailed
from posthouse.providers.agents.repairs import repaired_event
from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.cards import Interface
from posthouse.wire.a2a.errors import TASK_NOT_FOUND, UNSUPPORTED_OPERATION
from posthouse.wire.a2a.jsonrpc import Call, Failure
from posthouse.wire.a2a.types import Event, SendRequest, Task, TaskRequest
from posthouse.wire.a2a.v03 import requests as v03_requests
from posthouse.wire.a2a.v03 import types as v03
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid

Params = SendRequest | TaskRequest
Result = TypeVar("Result", Event, Task)


class AgentRefused(AgentFailed):
    """The agent answered a call with an error. `code` is JSON-RPC's, or else the HTTP status."""

    def __init__(self, code: int, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def _refusal(code: int, message: str) -> AgentRefused:
    return AgentRefused(code, f"The agent answered with error {code}: {message}")


class Dialect(ABC):
    """One version of A2A over one binding, at one URL."""

    def __init__(self, url: httpx.URL, tenant: str) -> None:
        self.url, self.tenant = url, tenant

    def headers(self, given: Mapping[str, str]) -> httpx.Headers:
        return httpx.Headers({**given, "A2A-Version": "1.0", "Content-Type": "application/json"})

    @abstractmethod
    def request(self, method: str, params: Params) -> tuple[str, httpx.URL, bytes | None]:
        """The HTTP method, URL and body of a call."""

    @abstractmethod
    def unwrap(self, body: bytes) -> bytes | Raw:
        """The result in a response or a stream's item. Raises `AgentRefused` if it holds an error."""

    def read(self, body: bytes, result_type: type[Result]) -> Result:
        result = self.unwrap(body)
        try:
            return self.read_strictly(result, result_type)
        except Invalid:
            with suppress(Invalid):
                return _as_result(repaired_event(result), result_type)
            raise  # The first error names the field at fault.

    def read_strictly(self, result: bytes | Raw, result_type: type[Result]) -> Result:
        return protojson.read(result, result_type)


def _as_result(event: Event, result_type: type[Result]) -> Result:
    for result in (event, event.task):
        if isinstance(result, result_type):
            return result
    raise Invalid("the result is not a task")


class _Response(msgspec.Struct):
    """Without `jsonrpc` and `id`, which agents get wrong, and which a lone call does not need."""

    result: Raw = Raw(b"null")
    error: Failure | None = None


class JsonRpcDialect(Dialect):
    def request(self, method: str, params: Params) -> tuple[str, httpx.URL, bytes | None]:
        return self._call(method, msgspec.structs.replace(params, tenant=self.tenant))

    def unwrap(self, body: bytes) -> bytes | Raw:
        outcome = decode(body, _Response)
        if outcome.error is not None:
            raise _refusal(outcome.error.code, outcome.error.message)
        return outcome.result

    def _call(self, method: str, params: object) -> tuple[str, httpx.URL, bytes | None]:
        return "POST", self.url, encode(Call("2.0", method, 1, Raw(encode(params))))


class JsonRpc03(JsonRpcDialect):
    def headers(self, given: Mapping[str, str]) -> httpx.Headers:
        headers = super().headers(given)
        del headers["A2A-Version"]
        if extensions := headers.pop("A2A-Extensions", None):
            headers["X-A2A-Extensions"] = extensions
        return headers

    def request(self, method: str, params: Params) -> tuple[str, httpx.URL, bytes | None]:
        translated = v03_requests.SendRequest.of(params) if isinstance(params, SendRequest) else params
        return self._call(v03_requests.METHOD_NAMES[method], translated)

    def read_strictly(self, result: bytes | Raw, result_type: type[Result]) -> Result:
        return _as_result(v03.read_event(result), result_type)


class _ErrorDetail(msgspec.Struct):
    reason: str = ""


class _Error(msgspec.Struct):
    code: int
    message: str = ""
    details: list[_ErrorDetail] = []


class _MaybeError(msgspec.Struct):
    error: _Error | None = None


class HttpJsonDialect(Dialect):
    _PATHS = {
        "SendMessage": "message:send",
        "SendStreamingMessage": "message:stream",
        "GetTask": "tasks/{id}",
        "CancelTask": "tasks/{id}:cancel",
        "SubscribeToTask": "tasks/{id}:subscribe",
    }
    # The errors that a caller acts on, by their JSON-RPC codes. Others keep their HTTP status.
    _CODES = {"TASK_NOT_FOUND": TASK_NOT_FOUND, "UNSUPPORTED_OPERATION": UNSUPPORTED_OPERATION}

    def request(self, method: str, params: Params) -> tuple[str, httpx.URL, bytes | None]:
        if isinstance(params, SendRequest):
            return "POST", self._url(self._PATHS[method]), encode(params)
        url = self._url(self._PATHS[method].format(id=quote(params.id, safe="")))
        if method != "GetTask":
            return "POST", url, b"{}"
        if params.history_length is not None:
            url = url.copy_set_param("historyLength", params.history_length)
        return "GET", url, None

    def unwrap(self, body: bytes) -> bytes | Raw:
        with suppress(Invalid):
            if b'"error"' in body and (error := decode(body, _MaybeError).error):
                codes = (self._CODES[detail.reason] for detail in error.details if detail.reason in self._CODES)
                raise _refusal(next(codes, error.code), error.message)
        return body

    def _url(self, path: str) -> httpx.URL:
        base, mark, query = self.url.raw_path.decode().partition("?")
        tenant = f"/{quote(self.tenant, safe='')}" if self.tenant else ""
        return self.url.copy_with(raw_path=f"{base.rstrip('/')}{tenant}/{path}{mark}{query}".encode())


# By major version and binding, best first: 1.0 loses nothing in translation.
_DIALECTS: dict[tuple[str, str], type[Dialect]] = {
    ("1", "JSONRPC"): JsonRpcDialect,
    ("1", "HTTP+JSON"): HttpJsonDialect,
    ("0", "JSONRPC"): JsonRpc03,
}


def negotiate(card_url: httpx.URL, interfaces: list[Interface]) -> Dialect:
    """Takes only the path from the card: calls and credentials go to the registered origin alone."""
    for spoken, dialect in _DIALECTS.items():
        for interface in interfaces:
            major = interface.protocol_version.strip().partition(".")[0] or "1"
            if (major, interface.protocol_binding.strip().upper()) == spoken:
                return dialect(card_url.copy_with(raw_path=card_url.join(interface.url).raw_path), interface.tenant)
    raise AgentFailed("The agent's card offers neither JSON-RPC (A2A 1.0 or 0.3) nor HTTP+JSON (A2A 1.0).")
