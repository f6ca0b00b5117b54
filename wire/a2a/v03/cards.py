"""The agent cards of A2A 0.3."""

from collections.abc import Callable
from typing import Any, Self

import msgspec
from msgspec import Raw

from posthouse.wire.a2a import cards, protojson
from posthouse.wire.a2a.proto import Metadata, Proto
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid

CARD_PATH = "/.well-known/agent.json"

# 1.0 wraps a scheme in a key that names its type, where 0.3 has a `type` field.
_SCHEME_TYPES = {
    "httpAuthSecurityScheme": "http",
    "apiKeySecurityScheme": "apiKey",
    "oauth2SecurityScheme": "oauth2",
    "openIdConnectSecurityScheme": "openIdConnect",
    "mtlsSecurityScheme": "mutualTLS",
}
_SCHEME_WRAPPERS = {scheme_type: wrapper for wrapper, scheme_type in _SCHEME_TYPES.items()}


class Interface(Proto):
    url: str = ""
    transport: str = ""


class Capabilities(Proto):
    streaming: bool = False
    push_notifications: bool = False
    extensions: list[cards.Extension] = []


class _Scopes(Proto):
    names: list[str] = msgspec.field(name="list", default=[])


class Requirement(Proto):
    schemes: dict[str, _Scopes] = {}


class _SchemeType(Proto):
    type: str = ""


class Card(Proto):
    name: str = ""
    description: str = ""
    version: str = ""
    url: str = ""
    protocol_version: str = ""
    preferred_transport: str = ""
    additional_interfaces: list[Interface] = []
    capabilities: Capabilities = msgspec.field(default_factory=Capabilities)
    default_input_modes: list[str] = []
    default_output_modes: list[str] = []
    skills: list[cards.Skill] = []
    provider: cards.Provider | None = None
    documentation_url: str = ""
    icon_url: str = ""
    security_schemes: Metadata = {}
    security: list[dict[str, list[str]]] = []
    supports_authenticated_extended_card: bool = False

    @classmethod
    def of(cls, card: cards.Card) -> Self:
        """`card` must have an interface for 0.3."""
        first, *others = (
            Interface(interface.url, interface.protocol_binding)
            for interface in card.supported_interfaces
            if interface.protocol_version.startswith("0.")
        )
        capabilities = card.capabilities
        # A2A 0.3 cannot describe the device flow.
        schemes = {name: each for name, each in card.security_schemes.items() if b'"deviceCode":' not in bytes(each)}
        requirements = decode(encode(card.security_requirements), list[Requirement])
        requirements = [each for each in requirements if each.schemes.keys() <= schemes.keys()]
        return cls(
            **{name: getattr(card, name) for name in _UNCHANGED},
            url=first.url,
            protocol_version="0.3.0",
            preferred_transport=first.transport,
            additional_interfaces=others,
            capabilities=Capabilities(capabilities.streaming, capabilities.push_notifications, capabilities.extensions),
            security_schemes={name: _unwrapped(scheme) for name, scheme in schemes.items()},
            security=[{name: scopes.names for name, scopes in each.schemes.items()} for each in requirements],
            supports_authenticated_extended_card=capabilities.extended_agent_card,
        )

    def current(self) -> cards.Card:
        interfaces = [Interface(self.url, self.preferred_transport or "JSONRPC"), *self.additional_interfaces]
        given, is_extended = self.capabilities, self.supports_authenticated_extended_card
        return cards.Card(
            **{name: getattr(self, name) for name in _UNCHANGED},
            supported_interfaces=[cards.Interface(each.url, each.transport, "0.3") for each in interfaces if each.url],
            capabilities=cards.Capabilities(given.streaming, given.push_notifications, is_extended, given.extensions),
            security_schemes={name: _wrapped(scheme) for name, scheme in self.security_schemes.items()},
            security_requirements=[
                {"schemes": Raw(encode({name: _Scopes(scopes) for name, scopes in each.items()}))}
                for each in self.security
            ],
        )


_UNCHANGED = (
    "name",
    "description",
    "version",
    "default_input_modes",
    "default_output_modes",
    "skills",
    "provider",
    "documentation_url",
    "icon_url",
)


def read_card(body: bytes | Raw, read: Callable[[bytes | Raw, Any], Any] = protojson.read) -> cards.Card:
    """Reads a card of either version. The interfaces of a 0.3 card come out with the version `0.3`."""
    card: cards.Card = read(body, cards.Card)
    if card.supported_interfaces:
        return card
    old: Card = read(body, Card)
    return old.current() if old.url else card


def for_both_versions(card: cards.Card) -> Metadata:
    """The fields of a 1.0 card, with those that 0.3 spells otherwise beside them."""
    old, new = decode(encode(Card.of(card)), Metadata), decode(encode(card), Metadata)
    schemes = {
        name: decode(scheme, Metadata) | decode(_unwrapped(scheme), Metadata)
        for name, scheme in card.security_schemes.items()
    }
    return old | new | ({"securitySchemes": Raw(encode(schemes))} if schemes else {})


def _unwrapped(scheme: Raw) -> Raw:
    ((wrapper, fields),) = decode(scheme, dict[str, Metadata]).items()
    renamed = {"in" if name == "location" else name: value for name, value in fields.items()}
    return Raw(encode({"type": _SCHEME_TYPES[wrapper], **renamed}))


def _wrapped(scheme: Raw) -> Raw:
    try:
        wrapper, fields = _SCHEME_WRAPPERS.get(decode(scheme, _SchemeType).type), decode(scheme, Metadata).items()
    except Invalid:
        return scheme
    renamed = {"location" if name == "in" else name: value for name, value in fields if name != "type"}
    return Raw(encode({wrapper: renamed})) if wrapper else scheme
