"""A2A 1.0 objects. `data` and the values in `metadata` stay the bytes they came as, so no number is ever rounded."""

import re
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from posthouse.wire.a2a.proto import ABSENT, Id, Metadata, Proto, RequiredId
from posthouse.wire.a2a.push import PushConfig
from posthouse.wire.a2a.states import State

HistoryLength = Annotated[int, Meta(ge=0, lt=2**31)]

_BASE64 = re.compile(r"[\w+/-]*+={0,2}", re.ASCII)


def checked_base64(text: str, field_name: str) -> str:
    text = "".join(text.split())  # `base64` and MIME wrap their lines.
    if not _BASE64.fullmatch(text) or len(text.rstrip("=")) % 4 == 1:
        raise ValueError(f"`{field_name}` is not base64")
    return text


class Author(StrEnum):
    USER = "ROLE_USER"
    AGENT = "ROLE_AGENT"


class Part(Proto):
    text: str | None = None
    raw: str | None = None
    url: str | None = None
    data: Raw = ABSENT
    media_type: str = ""
    filename: str = ""
    metadata: Metadata = {}

    def __post_init__(self) -> None:
        if (self.text is not None) + (self.raw is not None) + (self.url is not None) + bool(self.data) != 1:
            raise ValueError("A part needs exactly one of `text`, `raw`, `url` and `data`")
        if self.raw is not None:
            self.raw = checked_base64(self.raw, "raw")


Parts = Annotated[list[Part], Meta(min_length=1)]


class Message(Proto):
    message_id: RequiredId
    role: Author
    parts: Parts
    context_id: Id = ""
    task_id: Id = ""
    metadata: Metadata = {}
    extensions: list[str] = []
    reference_task_ids: list[str] = []


class Artifact(Proto):
    artifact_id: RequiredId
    # Some agents end an artifact with an empty chunk. The node reads one, and never sends one.
    parts: list[Part] = []
    name: str = ""
    description: str = ""
    metadata: Metadata = {}
    extensions: list[str] = []


class Status(Proto):
    state: State
    message: Message | None = None
    timestamp: str = ""


class Task(Proto):
    id: RequiredId
    status: Status
    context_id: Id = ""
    artifacts: list[Artifact] = []
    history: list[Message] = []
    metadata: Metadata = {}


class StatusUpdate(Proto):
    status: Status
    task_id: Id = ""
    context_id: Id = ""
    metadata: Metadata = {}


class ArtifactUpdate(Proto):
    artifact: Artifact
    task_id: Id = ""
    context_id: Id = ""
    append: bool = False
    last_chunk: bool = False
    metadata: Metadata = {}


class Event(Proto):
    """One item of a stream, and also the result of SendMessage."""

    task: Task | None = None
    message: Message | None = None
    status_update: StatusUpdate | None = None
    artifact_update: ArtifactUpdate | None = None

    def __post_init__(self) -> None:
        absent = (self.task is None) + (self.message is None) + (self.status_update is None)
        if absent + (self.artifact_update is None) != 3:
            raise ValueError("An event needs exactly one of `task`, `message`, `statusUpdate` and `artifactUpdate`")


class Configuration(Proto):
    accepted_output_modes: list[str] = []
    history_length: HistoryLength | None = None
    return_immediately: bool = False
    task_push_notification_config: PushConfig | None = None


class SendRequest(Proto):
    message: Message
    configuration: Configuration = msgspec.field(default_factory=Configuration)
    metadata: Metadata = {}
    tenant: str = ""


class TaskRequest(Proto):
    """The parameters of GetTask, CancelTask and SubscribeToTask."""

    id: RequiredId
    history_length: HistoryLength | None = None
    tenant: str = ""


class ListRequest(Proto):
    context_id: Id = ""
    status: State = State.UNSPECIFIED
    status_timestamp_after: str = ""
    page_size: Annotated[int, Meta(ge=1, le=100)] = 50
    page_token: str = ""
    history_length: HistoryLength | None = None
    include_artifacts: bool = False


class TaskPage(Proto):
    tasks: list[Task]
    next_page_token: str
    page_size: int
    total_size: int


def text_of(parts: list[Part]) -> str:
    return "".join(part.text for part in parts if part.text is not None)


def add_to_artifacts(artifacts: dict[str, Artifact], update: ArtifactUpdate) -> None:
    """Folds one update into artifacts by id, in time proportional to the update."""
    chunk = update.artifact
    earlier = artifacts.get(chunk.artifact_id) if update.append else None
    if earlier is None:
        artifacts[chunk.artifact_id] = msgspec.structs.replace(
            chunk, parts=list(chunk.parts), metadata=dict(chunk.metadata)
        )
    else:
        earlier.parts += chunk.parts
        earlier.metadata |= chunk.metadata
