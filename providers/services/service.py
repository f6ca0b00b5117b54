"""What the author of a service writes. Holds, retries and the catalog are the node's work."""

import inspect
import typing
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, ClassVar, TypeVar

import msgspec

from posthouse.providers.outbound import Fetched, NotConnected, Outbound, Unreachable
from posthouse.wire.codec import Shape, decoder, encode
from posthouse.wire.ledger.money import parse_credits
from posthouse.wire.services import InDoubt, ProviderError
from posthouse.wire.settings import MIB

Reply = TypeVar("Reply")
Method = TypeVar("Method", bound=Callable[..., Awaitable[Any]])

MAX_REPLY_BYTES = 8 * MIB
MAX_TEXT_CHARACTERS = 100_000
DEFAULT_WAIT_S, MAX_WAIT_S = 60, 24 * 3600


class Input(Shape, forbid_unknown_fields=True):
    """An action's input. A `ValueError` from `__post_init__` refuses it before anything is held."""


class Use(msgspec.Struct):
    """One try at a call."""

    # The same in every try, so it serves as the provider's idempotency key.
    call_id: str
    # From the owner's connector, if the service has connectors.
    api_key: str
    # What the calling account has made at this service. An action adds to it, and a success keeps what it added.
    owned: set[str]


class Action(msgspec.Struct, frozen=True):
    run: Callable[[Any, Any, Use], Awaitable[object]]
    description: str
    takes: Any
    price_uc: int
    # Set if the action changes something: for how long the provider takes a repeat for the same request.
    repeatable_s: int | None


def action(*, credits: str, repeatable_s: int | None = None) -> Callable[[Method], Method]:  # noqa: A002
    """Sells a method `(self, given: SomeInput, use: Use)`. It raises `InDoubt` if the provider may have acted."""

    def mark(method: Method) -> Method:
        description = " ".join((inspect.getdoc(method) or "").split())
        takes = typing.get_type_hints(method)["given"]
        vars(method)["action"] = Action(method, description, takes, parse_credits(credits), repeatable_s)
        return method

    return mark


class Service(ABC):
    """Every subclass is built once. Its docstring describes it in the catalog."""

    id: ClassVar[str]
    name: ClassVar[str]
    # Whether each owner brings an API key of their own.
    has_connector: ClassVar[bool] = False

    def __init__(self, outbound: Outbound) -> None:
        self._outbound = outbound
        members = vars(type(self)).items()
        self.actions: dict[str, Action] = {name: each.action for name, each in members if hasattr(each, "action")}

    @abstractmethod
    def require(self) -> None:
        """Raises `NotConfigured`, naming the setting, while the service is off."""

    async def check_key(self, api_key: str) -> None:  # noqa: B027 - a provider may offer no way to check
        """Refuses a connector's key that the provider does not take."""

    async def fetch(self, method: str, url: str, headers: Mapping[str, str], body: object = None) -> Fetched:
        """Any reply but a server error."""
        if body is not None:
            headers = {**headers, "Content-Type": "application/json"}
        try:
            content = b"" if body is None else encode(body)
            reply = await self._outbound.request(method, url, headers=headers, body=content, max_bytes=MAX_REPLY_BYTES)
        except NotConnected as error:
            raise ProviderError(f"{self.name} is out of reach: {error}") from None
        except Unreachable as error:
            raise InDoubt(f"{self.name} gave no usable reply: {error}") from None
        if reply.status >= 500:
            raise InDoubt(f"{self.name} answered HTTP {reply.status}")
        return reply

    def read(self, reply: Fetched, reply_type: type[Reply]) -> Reply:
        try:
            return typing.cast(Reply, decoder(reply_type).decode(reply.body))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            raise InDoubt(f"{self.name}'s reply (HTTP {reply.status}) is not one of its API's") from None


def number_in(reply: Fetched, header: str) -> int | None:
    value: str = reply.headers.get(header, "")
    return int(value) if value.isascii() and value.isdigit() and len(value) < 16 else None


def wait_s(asked_s: float | None) -> float:
    """What a rate limit asks for, within reason."""
    return DEFAULT_WAIT_S if asked_s is None else min(max(asked_s, 1), MAX_WAIT_S)
