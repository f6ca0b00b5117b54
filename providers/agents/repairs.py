"""Reads what an agent sent in breach of its version of A2A, where that has only one meaning."""

from uuid import uuid4

from msgspec import Raw

from posthouse.wire.a2a import protojson
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Author, Event, Message, Part, Status, StatusUpdate, Task
from posthouse.wire.a2a.v03 import types as v03
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid

Fields = dict[str, Raw]

_WRAPPERS = ("task", "message", "statusUpdate", "artifactUpdate")
_STATES = {state.name: state for state in State} | {"CANCELLED": State.CANCELED}


def repaired_event(body: bytes | Raw) -> Event:
    """Tells events apart by their fields, and takes either version's spelling. Raises `Invalid` for anything else."""
    fields = _fields(body)
    if "status" not in fields and len(wrapped := [fields[key] for key in _WRAPPERS if key in fields]) == 1:
        fields = _fields(wrapped[0])
    task_id, context_id, metadata = _text(fields, "taskId"), _text(fields, "contextId"), _metadata(fields)
    if "artifact" in fields:
        append, is_last = (decode(fields.get(name, b"false"), bool) for name in ("append", "lastChunk"))
        artifact = _artifact(fields["artifact"], "")
        return Event(artifact_update=ArtifactUpdate(artifact, task_id, context_id, append, is_last, metadata))
    if "status" in fields and _text(fields, "id") and not task_id and "final" not in fields:
        artifacts = [_artifact(each, f"artifact-{n}") for n, each in enumerate(_items(fields, "artifacts"), 1)]
        task = Task(_text(fields, "id"), _status(fields["status"]), context_id, metadata=metadata)
        task.artifacts = [artifact for artifact in artifacts if artifact.parts]
        task.history = [message for each in _items(fields, "history")[-1:] if (message := _message(_fields(each)))]
        return Event(task=task)
    if "status" in fields:
        return Event(status_update=StatusUpdate(_status(fields["status"]), task_id, context_id, metadata))
    if "parts" in fields:
        return Event(message=_message(fields | {"parts": Raw(encode(_items(fields, "parts") or [{"text": ""}]))}))
    raise Invalid("it is not a task, a message or an update")


def _status(body: Raw) -> Status:
    fields = _fields(body)
    name = _text(fields, "state").upper().replace("-", "_").removeprefix("TASK_STATE_")
    if name not in _STATES:
        raise Invalid("its status has no known state")
    return Status(_STATES[name], _message(_fields(fields["message"])) if "message" in fields else None)


def _message(fields: Fields) -> Message | None:
    if not (parts := _parts(fields)):
        return None
    role = Author.USER if _text(fields, "role").lower().endswith("user") else Author.AGENT
    message_id = _text(fields, "messageId") or str(uuid4())
    return Message(message_id, role, parts, _text(fields, "contextId"), metadata=_metadata(fields))


def _artifact(body: Raw, default_id: str) -> Artifact:
    fields = _fields(body)
    if not (artifact_id := _text(fields, "artifactId") or default_id):
        raise Invalid("its artifact has no `artifactId`")
    return Artifact(artifact_id, _parts(fields), _text(fields, "name"), _text(fields, "description"), _metadata(fields))


def _parts(fields: Fields) -> list[Part]:
    parts = []
    for item in _items(fields, "parts"):
        given = _fields(item)
        body = encode(given)
        parts.append(protojson.read(body, v03.Part).current() if "file" in given else protojson.read(body, Part))
    return parts


def _fields(body: bytes | Raw) -> Fields:
    """In camelCase, and without nulls."""
    return {_camel(name): value for name, value in decode(body, Fields).items() if value != Raw(b"null")}


def _camel(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def _text(fields: Fields, name: str) -> str:
    return str(decode(fields.get(name, b'""'), str | int))  # type: ignore[arg-type]


def _items(fields: Fields, name: str) -> list[Raw]:
    return decode(fields.get(name, b"[]"), list[Raw])


def _metadata(fields: Fields) -> Fields:
    return decode(fields.get("metadata", b"{}"), Fields)
