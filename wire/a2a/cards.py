"""Agent cards. Fields that a card must have default to empty, because agents' own cards often lack them."""

from ipaddress import ip_address

import msgspec

from posthouse.wire.a2a.proto import Metadata, Proto

CARD_PATH = "/.well-known/agent-card.json"

_LOCAL_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa", ".svc", ".ts.net")


class Interface(Proto):
    url: str = ""
    protocol_binding: str = ""
    protocol_version: str = ""
    tenant: str = ""


class Extension(Proto):
    uri: str = ""
    description: str = ""
    required: bool = False
    params: Metadata = {}


class Capabilities(Proto):
    streaming: bool = False
    push_notifications: bool = False
    extended_agent_card: bool = False
    extensions: list[Extension] = []


class Skill(Proto):
    id: str = ""
    name: str = ""
    description: str = ""
    tags: list[str] = []
    examples: list[str] = []
    input_modes: list[str] = []
    output_modes: list[str] = []


class Provider(Proto):
    organization: str = ""
    url: str = ""


class Signature(Proto):
    protected: str = ""
    signature: str = ""


class Card(Proto):
    name: str = ""
    description: str = ""
    version: str = ""
    supported_interfaces: list[Interface] = []
    capabilities: Capabilities = msgspec.field(default_factory=Capabilities)
    default_input_modes: list[str] = []
    default_output_modes: list[str] = []
    skills: list[Skill] = []
    provider: Provider | None = None
    documentation_url: str = ""
    icon_url: str = ""
    security_schemes: Metadata = {}
    security_requirements: list[Metadata] = []
    signatures: list[Signature] = []


def is_local(host: str) -> bool:
    """Whether a host that a card names means something only on its own machine or network. Looks nothing up."""
    try:
        return not ip_address(host).is_global
    except ValueError:
        name = host.rstrip(".")
        return "." not in name or name.endswith(_LOCAL_SUFFIXES)
