"""What the node says about the outside services that it can use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

from posthouse.wire.codec import Shape
from posthouse.wire.errors import NotConfigured


class Integration(Shape):
    """`configured` is about the node's settings. It does not say that the service is up."""

    id: str
    name: str
    configured: bool
    detail: str


def integration(name: str, title: str, require: Callable[[], None], detail: str = "On.") -> Integration:
    """Asks the very check that the integration's routes make, so that the report cannot differ from them."""
    try:
        require()
    except NotConfigured as refusal:
        return Integration(name, title, False, str(refusal))
    return Integration(name, title, True, detail)


X402 = Integration("x402", "x402", False, "x402 is unconfigured: this node cannot take or make x402 payments")


class IntegrationSource(ABC):
    """Every subclass is built once."""

    @abstractmethod
    def report(self) -> Iterable[Integration]: ...
