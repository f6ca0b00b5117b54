"""Calls to an A2A agent over JSON-RPC."""

from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from typing import TypeVar

import httpx
from msgspec import Raw

from posthouse.providers.agents.backend import AgentFailed
from posthouse.providers.sse import read_events
from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.cards import CARD_PATH, Card
from posthouse.wire.a2a.jsonrpc import Call, Outcome
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.codec import decode, encode, screen
from posthouse.wire.errors import Refusal
from posthouse.wire.settings import MIB, Limits

Result = TypeVar("Result")

# Only a bound on memory: the node's own limits, which may be lower, are applied to each event.
_LIMITS = Limits(max_json_depth=512)


class AgentUnreachable(AgentFailed):
    pass


class AgentRefused(AgentFailed):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"The agent answered with error {code}: {message}")
        self.code = code


class A2AClient:
    """`url` is the base under which the card lies, or the card's own URL."""

    def __init__(self, http: httpx.AsyncClient, url: str, headers: Mapping[str, str]) -> None:
        self._http, self._headers = http, headers
        given = httpx.URL(url)
        is_card = given.path.endswith(".json") or bool(given.query)
        self._card_url = given if is_card else given.copy_with(path=given.path.rstrip("/") + CARD_PATH)
        self._rpc_url: httpx.URL | None = None
        self.streams = False
        self.tenant = ""

    async def card(self) -> Card:
        with _as_agent_failure():
            async with self._http.stream("GET", self._card_url, headers=self._headers) as response:
                if not response.is_success:
                    raise AgentFailed(f"The agent answered the request for its card with HTTP {response.status_code}.")
                card = protojson.read(await _json_body(response, MIB), Card)
            for interface in card.supported_interfaces:
                if interface.protocol_binding == "JSONRPC" and interface.protocol_version.startswith("1"):
                    # Only the path is taken from the card: calls and credentials go to the registered origin alone.
                    self._rpc_url = self._card_url.copy_with(raw_path=self._card_url.join(interface.url).raw_path)
                    self.streams, self.tenant = card.capabilities.streaming, interface.tenant
                    return card
        raise AgentFailed("The agent's card offers no JSON-RPC interface for A2A 1.0.")

    async def connect(self) -> None:
        if self._rpc_url is None:
            await self.card()

    async def call(self, method: str, params: Proto, result_type: type[Result], headers: Mapping[str, str]) -> Result:
        async with aclosing(self.stream(method, params, result_type, headers, "application/json")) as results:
            async for result in results:
                return result
        raise AgentFailed("The agent sent an empty response.")

    async def stream(
        self,
        method: str,
        params: Proto,
        result_type: type[Result],
        headers: Mapping[str, str],
        accept: str = "text/event-stream",
    ) -> AsyncGenerator[Result, None]:
        assert self._rpc_url is not None, "connect first"
        body = encode(Call("2.0", method, 1, Raw(encode(params))))
        sent = httpx.Headers({**headers, "A2A-Version": "1.0", "Content-Type": "application/json", "Accept": accept})
        sent.update(self._headers)
        with _as_agent_failure():
            async with self._http.stream("POST", self._rpc_url, content=body, headers=sent) as response:
                content_type = response.headers.get("Content-Type", "").lower()
                if response.is_success and content_type.startswith("text/event-stream"):
                    async with aclosing(read_events(response.aiter_bytes(), _LIMITS.max_output_bytes)) as events:
                        async for data in events:
                            yield _result(screen(data, _LIMITS.max_json_depth), result_type)
                    return
                data = await _json_body(response, _LIMITS.max_output_bytes)
                if not response.is_success and b'"jsonrpc"' not in data:
                    raise AgentFailed(f"The agent answered with HTTP {response.status_code}.")
                yield _result(data, result_type)


def _result(data: bytes, result_type: type[Result]) -> Result:
    outcome = decode(data, Outcome)
    if outcome.error is not None:
        raise AgentRefused(outcome.error.code, outcome.error.message)
    return protojson.read(outcome.result or b"null", result_type)


async def _json_body(response: httpx.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise AgentFailed(f"The agent's response is larger than {max_bytes} bytes.")
    return screen(bytes(body), _LIMITS.max_json_depth)


@contextmanager
def _as_agent_failure() -> Iterator[None]:
    try:
        yield
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        raise AgentUnreachable("The agent is unreachable: the connection to it failed.") from error
    except httpx.HTTPError as error:
        raise AgentUnreachable(f"The connection to the agent broke ({type(error).__name__}).") from error
    except (Refusal, httpx.InvalidURL) as error:
        raise AgentFailed(f"The agent sent an invalid response: {error}") from error
