"""Turns what an A2A agent says during one turn into the updates that a worker reports."""

from collections.abc import Mapping
from uuid import uuid4

from msgspec.structs import replace

from posthouse.providers.agents.backend import Emit
from posthouse.providers.agents.frameworks import langgraph, readable
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.a2a.states import ACTIVE, State
from posthouse.wire.a2a.types import (
    Artifact,
    ArtifactUpdate,
    Author,
    Event,
    Message,
    Part,
    Status,
    StatusUpdate,
    Task,
    add_to_artifacts,
    text_of,
)


class Relay:
    """A whole task becomes the updates that are new in it, and several messages become chunks of one artifact."""

    def __init__(self, emit: Emit, agent_task_id: str, headers: Mapping[str, str]) -> None:
        self._emit, self.headers = emit, headers
        self._artifacts: dict[str, Artifact] = {}
        self._status: Status | None = None
        self._question: Message | None = None
        # A message ends the task at the node, so it waits here until it is known to be the only one.
        self._held: Message | None = None
        self._reply_id = ""
        self._reply_metadata: Metadata = {}
        self._ends_in_message = False
        # What the agent said last while it worked. It is the result of a turn that completes with no other.
        self._last_words: Message | None = None
        self._has_output = False
        self._context_id = ""
        self.agent_task_id = agent_task_id
        self.heard = False
        self.state = State.SUBMITTED

    def start_from(self, task: Task) -> None:
        """Takes note of what earlier turns have passed on."""
        for artifact in task.artifacts:
            add_to_artifacts(self._artifacts, ArtifactUpdate(artifact))

    def resume_from(self, task: Task) -> None:
        self.start_from(task)
        self._status, self.state, self.heard = task.status, task.status.state, True

    async def pass_on(self, event: Event) -> None:
        self.heard, self._ends_in_message = True, event.message is not None
        if event.task is not None:
            self._note_ids(event.task.id, event.task.context_id)
            await self._pass_on_changes(event.task)
        elif event.artifact_update is not None:
            self._note_ids(event.artifact_update.task_id, event.artifact_update.context_id)
            await self._release_held()
            await self._pass_on_chunk(event.artifact_update)
        elif event.status_update is not None:
            self._note_ids(event.status_update.task_id, event.status_update.context_id)
            await self._pass_on_status(event.status_update)
        elif event.message is not None:
            self._note_ids("", event.message.context_id)
            await self._release_held()
            self._held = event.message
            if self._reply_id:
                await self._release_held()

    async def end_of_response(self) -> None:
        """The agent has ended its response in good order. If a message came last, that completes the task."""
        if not self._ends_in_message:
            return
        if self._held is None:
            await self._pass_on_status(StatusUpdate(Status(State.COMPLETED)))
        else:
            self.state = State.COMPLETED
            await self._emit(Event(message=self._held))

    def _note_ids(self, task_id: str, context_id: str) -> None:
        self.agent_task_id, self._context_id = task_id or self.agent_task_id, context_id or self._context_id

    def _note_words(self, message: Message | None) -> None:
        if message is not None and message.role is Author.AGENT and text_of(message.parts):
            self._last_words = message

    async def _release_held(self) -> None:
        if (message := self._held) is not None:
            is_first, self._held = not self._reply_id, None
            self._reply_id = self._reply_id or message.message_id
            self._reply_metadata |= message.metadata
            await self._pass_on_chunk(ArtifactUpdate(Artifact(self._reply_id, message.parts), append=not is_first))

    async def _pass_on_chunk(self, update: ArtifactUpdate) -> None:
        update.task_id, update.context_id = self.agent_task_id, self._context_id
        if not update.artifact.parts:
            # It only ends the artifact. Callers may insist on a part, as the protocol does.
            update.artifact.parts, update.append = [Part(text="")], True
        add_to_artifacts(self._artifacts, update)
        self._has_output = True
        self._question = langgraph.question_in(update.artifact)
        await self._emit(Event(artifact_update=update))

    async def _pass_on_status(self, update: StatusUpdate) -> None:
        self._status, self.state = update.status, update.status.state
        message, metadata = update.status.message, update.metadata
        if self.state not in ACTIVE and message is None:
            message, self._held = self._held, None
        await self._release_held()
        if self.state not in ACTIVE:
            metadata = self._reply_metadata | metadata  # It may hold the charge.
        if self.state in ACTIVE:
            self._note_words(message)
        elif self.state is State.INPUT_REQUIRED:
            message = readable(message) if message else self._question
        elif self.state is State.COMPLETED and message is None and not self._has_output and self._last_words:
            message = Message(str(uuid4()), Author.AGENT, self._last_words.parts)
        status = replace(update.status, message=message)
        await self._emit(Event(status_update=StatusUpdate(status, self.agent_task_id, self._context_id, metadata)))

    async def _pass_on_changes(self, task: Task) -> None:
        self._note_words(task.history[-1] if task.history else None)
        for artifact in task.artifacts:
            known = self._artifacts.get(artifact.artifact_id)
            if known is None or artifact.parts[: len(known.parts)] != known.parts:
                await self._pass_on_chunk(ArtifactUpdate(artifact))
            elif len(artifact.parts) > len(known.parts):
                rest = replace(artifact, parts=artifact.parts[len(known.parts) :])
                await self._pass_on_chunk(ArtifactUpdate(rest, append=True))
        if self._status is None or _gist(task.status) != _gist(self._status):
            await self._pass_on_status(StatusUpdate(task.status, metadata=task.metadata))


def _gist(status: Status) -> object:
    return status.state, status.message and status.message.parts
