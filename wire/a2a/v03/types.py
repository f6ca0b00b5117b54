"""The messages, tasks and events of A2A 0.3."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from msgspec import Meta, Raw

from posthouse.wire.a2a import protojson, types
from posthouse.wire.a2a.proto import ABSENT, Id, Metadata, Proto, RequiredId
from posthouse.wire.a2a.states import ACTIVE, State
from posthouse.wire.codec import decode, encode

# 0.3 data is always an object. The official SDKs box other values as {"value": …} and mark the part with this key.
_BOXED = "data_part_compat"
_TRUE = Raw(b"true")
_STANDARD_BASE64 = str.maketrans("-_", "+/")


class StateName(StrEnum):
    UNSPECIFIED = "unknown"
    SUBMITTED = "submitted"
    WORKING = "working"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    INPUT_REQUIRED = "input-required"
    REJECTED = "rejected"
    AUTH_REQUIRED = "auth-required"


class Author(StrEnum):
    USER = "user"
    AGENT = "agent"


class File(Proto):
    bytes: str | None = None
    uri: str | None = None
    mime_type: str = ""
    name: str = ""


class Part(Proto):
    """What a part holds decides its kind, as in 1.0, so one that lacks `kind` is still read."""

    kind: str = ""
    text: str | None = None
    file: File | None = None
    data: Raw = ABSENT
    metadata: Metadata = {}

    def __post_init__(self) -> None:
        if (self.text is not None) + (self.file is not None) + bool(self.data) != 1:
            raise ValueError("A part needs exactly one of `text`, `file` and `data`")
        if self.file is not None:
            if (self.file.bytes is None) == (self.file.uri is None):
                raise ValueError("A file needs exactly one of `bytes` and `uri`")
            if self.file.bytes is not None:
                self.file.bytes = types.checked_base64(self.file.bytes, "bytes")

    @classmethod
    def of(cls, part: types.Part) -> Self:
        if part.text is not None:
            return cls("text", text=part.text, metadata=part.metadata)
        if not part.data:
            # ProtoJSON also allows the URL-safe alphabet and no padding, which 0.3 readers do not expect.
            content = part.raw and part.raw.translate(_STANDARD_BASE64) + "=" * (-len(part.raw) % 4)
            return cls("file", file=File(content, part.url, part.media_type, part.filename), metadata=part.metadata)
        if memoryview(part.data)[0] == ord("{"):
            return cls("data", data=part.data, metadata=part.metadata)
        return cls("data", data=Raw(encode({"value": part.data})), metadata=part.metadata | {_BOXED: _TRUE})

    def current(self) -> types.Part:
        if (file := self.file) is not None:
            return types.Part(None, file.bytes, file.uri, ABSENT, file.mime_type, file.name, self.metadata)
        if self.data and self.metadata.get(_BOXED) == _TRUE and (value := decode(self.data, Metadata).get("value")):
            return types.Part(data=value, metadata={key: item for key, item in self.metadata.items() if key != _BOXED})
        return types.Part(self.text, data=self.data, metadata=self.metadata)


Parts = Annotated[list[Part], Meta(min_length=1)]


class Kinded(Proto, tag_field="kind"):
    """What can be a result on its own."""


class Message(Kinded, tag="message"):
    message_id: RequiredId
    role: Author
    parts: Parts
    context_id: Id = ""
    task_id: Id = ""
    metadata: Metadata = {}
    extensions: list[str] = []
    reference_task_ids: list[str] = []

    @classmethod
    def of(cls, message: types.Message) -> Self:
        role, parts = Author[message.role.name], [Part.of(part) for part in message.parts]
        rest = (message.context_id, message.task_id, message.metadata, message.extensions, message.reference_task_ids)
        return cls(message.message_id, role, parts, *rest)

    def current(self) -> types.Message:
        role, parts = types.Author[self.role.name], [part.current() for part in self.parts]
        rest = (self.context_id, self.task_id, self.metadata, self.extensions, self.reference_task_ids)
        return types.Message(self.message_id, role, parts, *rest)


class Artifact(Proto):
    artifact_id: RequiredId
    parts: Parts
    name: str = ""
    description: str = ""
    metadata: Metadata = {}
    extensions: list[str] = []

    @classmethod
    def of(cls, given: types.Artifact) -> Self:
        parts = [Part.of(part) for part in given.parts]
        return cls(given.artifact_id, parts, given.name, given.description, given.metadata, given.extensions)

    def current(self) -> types.Artifact:
        parts = [part.current() for part in self.parts]
        return types.Artifact(self.artifact_id, parts, self.name, self.description, self.metadata, self.extensions)


class Status(Proto):
    state: StateName
    message: Message | None = None
    timestamp: str = ""

    @classmethod
    def of(cls, status: types.Status) -> Self:
        return cls(
            StateName[status.state.name], Message.of(status.message) if status.message else None, status.timestamp
        )

    def current(self) -> types.Status:
        return types.Status(State[self.state.name], self.message.current() if self.message else None, self.timestamp)


class Task(Kinded, tag="task"):
    id: RequiredId
    status: Status
    context_id: Id = ""
    artifacts: list[Artifact] = []
    history: list[Message] = []
    metadata: Metadata = {}

    @classmethod
    def of(cls, task: types.Task) -> Self:
        artifacts = [Artifact.of(artifact) for artifact in task.artifacts]
        history = [Message.of(message) for message in task.history]
        return cls(task.id, Status.of(task.status), task.context_id, artifacts, history, task.metadata)

    def current(self) -> types.Task:
        artifacts = [artifact.current() for artifact in self.artifacts]
        history = [message.current() for message in self.history]
        return types.Task(self.id, self.status.current(), self.context_id, artifacts, history, self.metadata)


class StatusUpdate(Kinded, tag="status-update"):
    status: Status
    task_id: Id = ""
    context_id: Id = ""
    final: bool | None = None  # Always written, because 0.3 requires it, and never read, because the state says it.
    metadata: Metadata = {}


class ArtifactUpdate(Kinded, tag="artifact-update"):
    artifact: Artifact
    task_id: Id = ""
    context_id: Id = ""
    append: bool = False
    last_chunk: bool = False
    metadata: Metadata = {}


Event = Task | Message | StatusUpdate | ArtifactUpdate


def event_of(event: types.Event, continuing: frozenset[State] = ACTIVE) -> Event:
    """A status update is `final` unless its stream goes on in that state."""
    if (chunk := event.artifact_update) is not None:
        artifact = Artifact.of(chunk.artifact)
        return ArtifactUpdate(artifact, chunk.task_id, chunk.context_id, chunk.append, chunk.last_chunk, chunk.metadata)
    if (update := event.status_update) is not None:
        final = update.status.state not in continuing
        return StatusUpdate(Status.of(update.status), update.task_id, update.context_id, final, update.metadata)
    if event.message is not None:
        return Message.of(event.message)
    assert event.task is not None
    return Task.of(event.task)


class _Kind(Proto):
    kind: Literal["task", "message", "status-update", "artifact-update"]


def read_event(body: bytes | Raw) -> types.Event:
    """Reads an item of a stream, or the result of `message/send`."""
    match decode(body, _Kind).kind:
        case "task":
            return types.Event(task=protojson.read(body, Task).current())
        case "message":
            return types.Event(message=protojson.read(body, Message).current())
        case "status-update":
            update = protojson.read(body, StatusUpdate)
            status = update.status.current()
            return types.Event(
                status_update=types.StatusUpdate(status, update.task_id, update.context_id, update.metadata)
            )
        case "artifact-update":
            chunk = protojson.read(body, ArtifactUpdate)
            rest = (chunk.task_id, chunk.context_id, chunk.append, chunk.last_chunk, chunk.metadata)
            return types.Event(artifact_update=types.ArtifactUpdate(chunk.artifact.current(), *rest))
