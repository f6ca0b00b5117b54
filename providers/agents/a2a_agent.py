"""The back end for an agent that speaks A2A itself."""

from contextlib import aclosing

import msgspec
import trio

from posthouse.providers.agents.a2a_client import A2AClient, AgentRefused, AgentUnreachable
from posthouse.providers.agents.backend import Emit
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.errors import TASK_NOT_FOUND, UNSUPPORTED_OPERATION
from posthouse.wire.a2a.states import ACTIVE, INTERRUPTED, TERMINAL, State
from posthouse.wire.a2a.types import (
    Artifact,
    ArtifactUpdate,
    Event,
    Status,
    StatusUpdate,
    Task,
    TaskRequest,
    add_to_artifacts,
)
from posthouse.wire.tunnel import Deliver

FIRST_POLL_S = 0.05
SLOWEST_POLL_S = 1.0
# A credential may take its person days to give.
SLOWEST_POLL_FOR_AUTH_S = 10.0


class Relay:
    """Passes one turn's events on, turning whole tasks into the updates that are new in them."""

    def __init__(self, emit: Emit, agent_task_id: str) -> None:
        self._emit = emit
        self._artifacts: dict[str, Artifact] = {}
        self._status: Status | None = None
        self.agent_task_id = agent_task_id
        self.heard = False
        self.state = State.SUBMITTED

    def start_from(self, task: Task) -> None:
        """Takes note of what earlier turns have passed on."""
        self.heard = True
        for artifact in task.artifacts:
            add_to_artifacts(self._artifacts, ArtifactUpdate(artifact))

    async def pass_on(self, event: Event) -> None:
        self.heard = True
        if event.task is not None:
            await self._pass_on_changes(event.task)
            return
        if event.artifact_update is not None:
            add_to_artifacts(self._artifacts, event.artifact_update)
            self.agent_task_id = event.artifact_update.task_id or self.agent_task_id
        elif event.status_update is not None:
            self._status, self.state = event.status_update.status, event.status_update.status.state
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
        if self._status is None or (task.status.state, task.status.message) != (self.state, self._status.message):
            await self.pass_on(Event(status_update=StatusUpdate(task.status, task.id, metadata=task.metadata)))


class A2AAgent:
    def __init__(self, client: A2AClient) -> None:
        self._client = client

    async def card(self) -> Card:
        return await self._client.card()

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await self._client.connect()
        message = delivery.request.message
        relay = Relay(emit, message.task_id)
        try:
            await self._send(delivery, relay)
        except AgentRefused as refused:
            if relay.heard or not message.task_id or refused.code not in (TASK_NOT_FOUND, UNSUPPORTED_OPERATION):
                raise
            if refused.code == TASK_NOT_FOUND:
                # The agent has restarted and forgotten the task. The context is what it can still go by.
                message.task_id = relay.agent_task_id = ""
                await self._send(delivery, relay)
            elif (task := await self._get(relay, delivery)).status.state in TERMINAL:
                await relay.pass_on(Event(task=task))  # An earlier attempt's message got through.
            else:
                raise
        except AgentUnreachable:
            if not (relay.heard and relay.agent_task_id):
                raise
            # Only the stream may have broken. If the agent has died, the first poll says so.
        await self._poll(delivery, relay)

    async def cancel(self, agent_task_id: str) -> None:
        await self._client.connect()
        await self._client.call("CancelTask", TaskRequest(agent_task_id, tenant=self._client.tenant), Task, {})

    async def _send(self, delivery: Deliver, relay: Relay) -> None:
        request, client = delivery.request, self._client
        request.tenant = client.tenant
        if not client.streams:
            # A follow-up blocks, because an immediate reply might still show the question that it answers.
            request.configuration.return_immediately = not request.message.task_id
            await relay.pass_on(await client.call("SendMessage", request, Event, delivery.headers))
            return
        async with aclosing(client.stream("SendStreamingMessage", request, Event, delivery.headers)) as events:
            async for event in events:
                if request.message.task_id and not relay.heard and event.task is not None:
                    relay.start_from(event.task)
                    if event.task.status.state in INTERRUPTED:
                        continue  # The task as the last turn left it.
                await relay.pass_on(event)
                if relay.state in TERMINAL or relay.state is State.INPUT_REQUIRED:
                    return

    async def _poll(self, delivery: Deliver, relay: Relay) -> None:
        """An agent that needs a credential may get it out of band, and go on without another message."""
        pause_s = FIRST_POLL_S
        while relay.agent_task_id and (relay.state in ACTIVE or relay.state is State.AUTH_REQUIRED):
            await trio.sleep(pause_s)
            pause_s = min(pause_s * 2, SLOWEST_POLL_S if relay.state in ACTIVE else SLOWEST_POLL_FOR_AUTH_S)
            try:
                await relay.pass_on(Event(task=await self._get(relay, delivery)))
            except (AgentUnreachable, AgentRefused):
                if relay.state in ACTIVE:
                    raise
                return  # The task can still wait for its sender's next message.

    async def _get(self, relay: Relay, delivery: Deliver) -> Task:
        request = TaskRequest(relay.agent_task_id, history_length=0, tenant=self._client.tenant)
        return await self._client.call("GetTask", request, Task, delivery.headers)
