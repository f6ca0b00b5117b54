"""What a script or a web service is given, and how what it writes back becomes a task's events."""

import re
from abc import ABC, abstractmethod
from contextlib import suppress
from uuid import uuid4

from msgspec import Raw

from posthouse.providers.agents.backend import Emit, status
from posthouse.wire.a2a.cards import Card, Skill
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Author, Event, Message, Part, Status, StatusUpdate
from posthouse.wire.codec import Shape, decode, screen
from posthouse.wire.dispatch.tunnel import Deliver
from posthouse.wire.errors import Invalid
from posthouse.wire.settings import MIB, Limits
from posthouse.wire.tasks.questions import schema_part

# Output that might be one JSON object waits for its end, up to this many characters. After that it is text.
MAX_HELD = 16 * MIB
MAX_CHUNK = 64 * 1024
_TEXT_FIELDS = ("text", "reply", "output", "answer")
_MAY_BEGIN_OBJECT = re.compile(r'\s*+(\{\s*+(["}]|\Z)|\Z)')
# After other output: the `{` at the start of a line that is unfinished, has an `ask`, or may go on with one.
_MAY_BEGIN_QUESTION = re.compile(r'^\{(?=[^\n]*\Z|[^\n]*"ask"|\s*+("(ask|schema)"|"[a-z]*\Z|\Z))', re.MULTILINE)
_DECIDING_CHARACTERS = 4096


class Prompt(Shape):
    """One turn, as plain values. `data` is the message's first JSON part."""

    text: str
    data: Raw | None
    files: list[Part]
    task_id: str
    context_id: str
    answer: bool

    @classmethod
    def of(cls, delivery: Deliver) -> "Prompt":
        message = delivery.request.message
        return cls(
            text="\n".join(part.text for part in message.parts if part.text is not None),
            data=next((part.data for part in message.parts if part.data), None),
            files=[part for part in message.parts if part.text is None and not part.data],
            task_id=delivery.task,
            context_id=message.context_id,
            answer=delivery.follow_up,
        )


class PlainAgent(ABC):
    """An agent that knows nothing of A2A: each turn is one call, and its output is the reply."""

    async def card(self) -> Card:
        """The command or URL stays out of it. The node fills in the handle as the name."""
        modes = ["text/plain", "application/json"]
        skill = Skill("reply", "Reply", "Takes a message and replies to it.", ["message"])
        return Card(version="1", default_input_modes=modes, default_output_modes=modes, skills=[skill])

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await emit(status(State.WORKING))
        reply = ReplyWriter(emit, f"reply-{delivery.attempt}" if delivery.follow_up else "reply")
        await self.call(delivery, reply)
        await reply.finish()

    async def cancel(self, agent_task_id: str) -> None:  # noqa: B027
        """Nothing outlives a turn."""

    @abstractmethod
    async def call(self, delivery: Deliver, reply: "ReplyWriter") -> None: ...


class ReplyWriter:
    """Text streams as it is written. Output that is one JSON object becomes data, and a last `ask` is a question."""

    def __init__(self, emit: Emit, artifact_id: str) -> None:
        self._emit, self._artifact_id = emit, artifact_id
        # The end of the output, from the start of a line, for as long as that may turn out to be such an object.
        self._held: list[str] = []
        self._held_size = 0
        self._has_chunks = self._is_in_line = False

    async def write(self, text: str) -> None:
        if self._held_size >= _DECIDING_CHARACTERS and self._held_size + len(text) <= MAX_HELD:
            self._held.append(text)
            self._held_size += len(text)
            return
        unsent = "".join(self._held) + text
        start = self._start_of_object(unsent) if len(unsent) <= MAX_HELD else len(unsent)
        self._held, self._held_size = [unsent[start:]], len(unsent) - start
        await self._send_text(unsent[:start])

    async def finish(self) -> None:
        held = "".join(self._held)
        start, question = _last_question(held)
        if question is not None:
            await self._send_text(held[:start])
            await self._emit(Event(status_update=StatusUpdate(Status(State.INPUT_REQUIRED, question))))
            return
        if self._has_chunks or (fields := _as_object(held)) is None:
            await self._send_text(held)
        else:
            texts = [Part(text=text) for name in _TEXT_FIELDS if (text := _text_in(fields, name))]
            await self._send([*texts[:1], Part(data=Raw(held.strip().encode()))], is_last=True)
        await self._emit(status(State.COMPLETED))

    def _start_of_object(self, unsent: str) -> int:
        """Where the part begins that may still become the output's one object, or its last question."""
        if not self._has_chunks and _MAY_BEGIN_OBJECT.match(unsent):
            first_line, _, more = unsent.strip().partition("\n")
            if not (more and _as_object(first_line) is not None):  # Otherwise it is JSON lines, which stream.
                return 0
        starts = [line.start() for line in _MAY_BEGIN_QUESTION.finditer(unsent) if line.start() or not self._is_in_line]
        if not starts:
            return len(unsent)
        last_line, _, more = unsent[starts[-1] :].partition("\n")
        return len(unsent) if more.strip() and _as_object(last_line) is not None else starts[-1]

    async def _send_text(self, text: str) -> None:
        for start in range(0, len(text), MAX_CHUNK):
            await self._send([Part(text=text[start : start + MAX_CHUNK])])
            self._is_in_line = not text.endswith("\n")

    async def _send(self, parts: list[Part], is_last: bool = False) -> None:
        update = ArtifactUpdate(Artifact(self._artifact_id, parts), append=self._has_chunks, last_chunk=is_last)
        self._has_chunks = True
        await self._emit(Event(artifact_update=update))


def _last_question(text: str) -> tuple[int, Message | None]:
    """The question that is all of the text, or its last line, and where it starts."""
    for start in (0, text.rstrip().rfind("\n") + 1):
        fields = _as_object(text[start:])
        if fields is not None and (question := _text_in(fields, "ask")):
            parts = [Part(text=question)]
            if (schema := fields.get("schema")) and bytes(schema).startswith(b"{"):
                parts.append(schema_part(schema))
            return start, Message(str(uuid4()), Author.AGENT, parts)
    return 0, None


def _as_object(text: str) -> Metadata | None:
    with suppress(Invalid):
        return decode(screen(text.encode(), Limits().max_json_depth), Metadata)
    return None


def _text_in(fields: Metadata, name: str) -> str:
    with suppress(Invalid):
        return decode(fields.get(name, b'""'), str)
    return ""
