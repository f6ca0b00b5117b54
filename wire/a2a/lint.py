"""Grades a card against A2A 1.0."""

from collections.abc import Iterator
from enum import StrEnum
from heapq import nsmallest
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Raw

from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.cards import Card, Interface, Skill, is_local
from posthouse.wire.codec import Shape, decode
from posthouse.wire.errors import Invalid

MAX_FINDINGS = 100

_BINDINGS = ("JSONRPC", "HTTP+JSON", "GRPC")
_OLD_FIELDS = {
    "url": "supportedInterfaces",
    "preferredTransport": "supportedInterfaces",
    "additionalInterfaces": "supportedInterfaces",
    "protocolVersion": "supportedInterfaces",
    "supportsAuthenticatedExtendedCard": "capabilities.extendedAgentCard",
}


class Grade(StrEnum):
    CONFORMANT = "conformant"
    NEAR_CONFORMANT = "near-conformant"
    NON_CONFORMANT = "non-conformant"


class Finding(Shape):
    severity: Literal["error", "warning"]
    path: str
    message: str


class LintReport(Shape):
    grade: Grade
    findings: list[Finding]


def lint(body: bytes) -> LintReport:
    """Errors come first. `body` must have passed `screen`."""
    findings = nsmallest(MAX_FINDINGS, _findings(body), key=lambda finding: finding.severity != "error")
    if not findings:
        return LintReport(Grade.CONFORMANT, [])
    return LintReport(Grade.NON_CONFORMANT if findings[0].severity == "error" else Grade.NEAR_CONFORMANT, findings)


def _findings(body: bytes) -> Iterator[Finding]:
    try:
        given, card = decode(body, dict[str, Raw]), protojson.read(body, Card)
    except Invalid as error:
        message, _, path = str(error).partition(" - at `$.")
        yield Finding("error", path.rstrip("`"), message)
        return
    yield from _missing("", name=card.name, description=card.description, version=card.version)
    yield from _missing("", supportedInterfaces=card.supported_interfaces)
    yield from _missing("", **{name: bytes(given.get(name, b"null")) != b"null" for name in ("capabilities", "skills")})
    for number, interface in enumerate(card.supported_interfaces):
        yield from _interface_findings(f"supportedInterfaces[{number}].", interface)
    for number, extension in enumerate(card.capabilities.extensions):
        yield from _missing(f"capabilities.extensions[{number}].", uri=extension.uri)
    yield from _skill_findings(card.skills)
    if "skills" in given and not card.skills:
        yield Finding("warning", "skills", "is empty, so callers cannot tell what the agent does")
    for name, modes in (
        ("defaultInputModes", card.default_input_modes),
        ("defaultOutputModes", card.default_output_modes),
    ):
        if not modes:
            yield Finding("warning", name, "is missing; list media types such as text/plain")
    for name, successor in _OLD_FIELDS.items():
        if name in given:
            yield Finding("warning", name, f"belongs to A2A 0.x; 1.0 has {successor}")


def _missing(path: str, **required: object) -> Iterator[Finding]:
    return (Finding("error", path + name, "is required") for name, value in required.items() if not value)


def _interface_findings(path: str, interface: Interface) -> Iterator[Finding]:
    binding = interface.protocol_binding
    yield from _missing(path, url=interface.url, protocolBinding=binding, protocolVersion=interface.protocol_version)
    if binding and binding not in _BINDINGS and ":" not in binding:
        yield Finding("warning", f"{path}protocolBinding", f"is neither a URI nor one of {', '.join(_BINDINGS)}")
    if not interface.url or binding == "GRPC":  # gRPC takes a bare host and port.
        return
    try:
        url = urlsplit(interface.url)
    except ValueError:
        url = urlsplit("")
    if url.scheme not in ("http", "https") or not url.hostname:
        yield Finding("error", f"{path}url", "is not an absolute http or https URL")
    elif url.scheme == "http" and not is_local(url.hostname):
        yield Finding("warning", f"{path}url", "is plain http on a public host; use https")


def _skill_findings(skills: list[Skill]) -> Iterator[Finding]:
    ids = set()
    for number, skill in enumerate(skills):
        path = f"skills[{number}]."
        yield from _missing(path, id=skill.id, name=skill.name, description=skill.description)
        if not skill.tags:
            yield Finding("warning", f"{path}tags", "is missing, so a search by tag cannot find the skill")
        if skill.id and skill.id in ids:
            yield Finding("warning", f"{path}id", "is the id of an earlier skill")
        ids.add(skill.id)
