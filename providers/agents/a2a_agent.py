"""The back end for an agent that speaks A2A itself."""

from collections.abc import Mapping
from contextlib import aclosing, suppress
from math import inf

import msgspec
import trio

from posthouse.providers.agents import langgraph
from posthouse.providers.agents.a2a_client import A2AClient, AgentUnreachable
from posthouse.providers.agents.backend import AgentFailed, Emit, TurnLost
from posthouse.providers.agents.dialects import AgentRefused
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.errors import TASK_NOT_FOUND, UNSUPPORTED_OPERATION
from posthouse.wire.a2a.states import ACTIVE, INTERRUPTED, TERMINAL, State
from posthouse.wire.a2a.types import (
    Artifact,
    ArtifactUpdate,
    Event,
    Message,
    SendRequest,
    Status,
    StatusUpdate,
    Task,
    TaskRequest,
    add_to_artifacts,
)
from posthouse.wire.dispatch.tunnel import Deliver

FIRST_POLL_S = 0.05
SLOWEST_POLL_S = 1.0
# A credential may take its person days to give.
SLOWEST_POLL_FOR_AUTH_S = 10.0


class Relay:
    """Passes one turn's events on, turning whole tasks into the updates that are new in them."""

    def __init__(self, emit: Emit, agent_task_id: str, headers: Mapping[str, str]) -> None:
        self._emit, self.headers = emit, headers
        self._artifacts: dict[str, Artifact] = {}
        self._status: Status | None = None
        self._question: Message | None = None
        self.agent_task_id = agent_task_id
        self.heard = False
        self.state = State.SUBMITTED

    def start_from(self, task: Task) -> None:
        """Takes note of what earlier turns have passed on."""
        self.heard = True
        for artifact in task.artifacts:
            add_to_artifacts(self._artifacts, ArtifactUpdate(artifact))

    def resume_from(self, task: Task) -> None:
        self.start_from(task)
        self._status, self.state = task.status, task.status.state

    async def pass_on(self, event: Event) -> None:
        self.heard = True
        if event.task is not None:
            await self._pass_on_changes(event.task)
            return
        if event.artifact_update is not None:
            add_to_artifacts(self._artifacts, event.artifact_update)
            self._question = langgraph.question_in(event.artifact_update.artifact)
            self.agent_task_id = event.artifact_update.task_id or self.agent_task_id
        elif event.status_update is not None:
            self._status, self.state = event.status_update.status, event.status_update.status.state
            if self.state is State.INPUT_REQUIRED and self._status.message is None:
                self._status.message = self._question
            self.agent_task_id = event.status_update.task_id or self.agent_task_id
        else:
            self.state = State.COMPLETED
        await self._emit(event)

    async def _pass_on_changes(self, task: Task) -> None:
        for artifact in task.artifacts:
            known = self._artifacts.get(artifact.artifact_id)
            if known is None or artifact.parts[: len(known.parts)] != known.parts:
                await self.pass_on(Event(artifact_update=ArtifactUpdate(artifact, task.id)))
            elif len(artifact.parts) > len(known.parts):
                rest = msgspec.structs.replace(artifact, parts=artifact.parts[len(known.parts) :])
                await self.pass_on(Event(artifact_update=ArtifactUpdate(rest, task.id, append=True)))
        if self._status is None or _gist(task.status) != _gist(self._status):
            await self.pass_on(Event(status_update=StatusUpdate(task.status, task.id, metadata=task.metadata)))


def _gist(status: Status) -> object:
    return status.state, status.message and status.message.parts


class A2AAgent:
    """An agent that goes away in the middle of a task has `patience_s` to come back with it."""

    def __init__(self, client: A2AClient, patience_s: float = 0) -> None:
        self._client, self._patience_s = client, patience_s

    async def card(self) -> Card:
        return await self._client.card()

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await self._client.connect()
        message = delivery.request.message
        relay = Relay(emit, message.task_id, delivery.headers)
        try:
            await self._send(delivery.request, relay)
        except AgentRefused as refused:
            if relay.heard or not message.task_id or refused.code not in (TASK_NOT_FOUND, UNSUPPORTED_OPERATION):
                raise
            if refused.code == TASK_NOT_FOUND:
                # The agent has restarted and forgotten the task. The context is what it can still go by.
                message.task_id = relay.agent_task_id = ""
                await self._send(delivery.request, relay)
            elif (task := await self._get(relay)).status.state in TERMINAL:
                await relay.pass_on(Event(task=task))  # An earlier attempt's message got through.
            else:
                raise
        except AgentUnreachable:
            if not (relay.heard and relay.agent_task_id):
                raise
            # Only the stream may have broken. If the agent has died, the first poll says so.
        await self._follow(relay)

    async def resume(self, so_far: Task, headers: Mapping[str, str], emit: Emit) -> None:
        """Goes on with a turn that the agent knows by `so_far.id`, passing on only what is not in `so_far`.

        Raises `TurnLost` if the agent cannot show the task.
        """
        relay = Relay(emit, so_far.id, headers)
        relay.resume_from(so_far)
        try:
            await self._follow(relay)
        except AgentRefused as refused:
            raise TurnLost from refused

    async def cancel(self, agent_task_id: str) -> None:
        await self._client.connect()
        await self._client.call("CancelTask", TaskRequest(agent_task_id), Task, {})

    async def _send(self, request: SendRequest, relay: Relay) -> None:
        client, is_follow_up = self._client, bool(request.message.task_id)
        if not client.streams:
            # A follow-up blocks, because an immediate reply might still show the question that it answers.
            request.configuration.return_immediately = not is_follow_up
            await relay.pass_on(await client.call("SendMessage", request, Event, relay.headers))
            return
        async with aclosing(client.stream("SendStreamingMessage", request, Event, relay.headers)) as events:
            async for event in events:
                task = event.task
                if is_follow_up and not relay.heard and task is not None and task.status.state not in TERMINAL:
                    relay.start_from(task)
                    if task.status.state in INTERRUPTED:
                        continue  # The task as the last turn left it.
                await relay.pass_on(event)
                if relay.state in TERMINAL or relay.state is State.INPUT_REQUIRED:
                    return

    async def _follow(self, relay: Relay) -> None:
        """An agent that needs a credential may get it out of band, and go on without another message."""
        pause_s, away_since, may_subscribe = FIRST_POLL_S, inf, True
        while relay.agent_task_id and (relay.state in ACTIVE or relay.state is State.AUTH_REQUIRED):
            await trio.sleep(pause_s)
            pause_s = min(pause_s * 2, SLOWEST_POLL_S if relay.state in ACTIVE else SLOWEST_POLL_FOR_AUTH_S)
            try:
                await self._client.connect()
                await relay.pass_on(Event(task=await self._get(relay)))
                away_since = inf
                if may_subscribe and self._client.streams and relay.state in ACTIVE:
                    may_subscribe = await self._subscribe(relay)
            except (AgentUnreachable, AgentRefused) as trouble:
                away_since = min(away_since, trio.current_time())
                if isinstance(trouble, AgentUnreachable) and trio.current_time() - away_since < self._patience_s:
                    continue
                if relay.state in ACTIVE:
                    raise
                return  # The task can still wait for its sender's next message.

    async def _subscribe(self, relay: Relay) -> bool:
        """Returns whether subscribing works with this agent. Without a snapshot first, chunks could be missed."""
        events = self._client.stream("SubscribeToTask", TaskRequest(relay.agent_task_id), Event, relay.headers)
        async with aclosing(events):
            try:
                first = await anext(events, None)
            except AgentFailed:
                return False
            if first is None or first.task is None:
                return False
            await relay.pass_on(first)
            with suppress(AgentUnreachable):
                while relay.state in ACTIVE and (event := await anext(events, None)):
                    await relay.pass_on(event)
        return True

    async def _get(self, relay: Relay) -> Task:
        request = TaskRequest(relay.agent_task_id, history_length=0)
        return await self._client.call("GetTask", request, Task, relay.headers)
