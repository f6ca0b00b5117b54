"""Where LangGraph's A2A server departs from the 1.0 that its card declares."""

from contextlib import suppress
from uuid import uuid4

import msgspec
from msgspec import Raw

from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Author, Event, Message, Part, StatusUpdate
from posthouse.wire.codec import decode
from posthouse.wire.errors import Invalid


class _Tagged(msgspec.Struct):
    kind: str = ""


class _Interrupt(msgspec.Struct):
    value: str


def read_tagged_update(body: bytes | Raw) -> Event | None:
    """Its updates have the values of 1.0, but are told apart by `kind`, as in 0.3."""
    match decode(body, _Tagged).kind:
        case "status-update":
            return Event(status_update=protojson.read(body, StatusUpdate))
        case "artifact-update":
            return Event(artifact_update=protojson.read(body, ArtifactUpdate))
    return None


def question_in(artifact: Artifact) -> Message | None:
    """It asks in an artifact, and then stops with no message, which would leave an inbox with nothing to show."""
    if artifact.name != "Interrupt":
        return None
    return Message(str(uuid4()), Author.AGENT, [_readable(part) for part in artifact.parts])


def _readable(part: Part) -> Part:
    with suppress(Invalid):
        return Part(text=decode(part.data, _Interrupt).value)
    return part
