"""The back end for an agent that speaks A2A itself."""

import re
from collections.abc import Mapping
from contextlib import aclosing, suppress
from math import inf
from uuid import uuid4

import trio
from msgspec.structs import replace

from posthouse.providers.agents.a2a_client import A2AClient, AgentBusy
from posthouse.providers.agents.backend import AgentFailed, Emit, NotReached, TurnLost
from posthouse.providers.agents.dialects import AgentRefused
from posthouse.providers.agents.frameworks import in_askers_form, readable
from posthouse.providers.agents.frameworks.asking import UnclearAnswer
from posthouse.providers.agents.recap import recap
from posthouse.providers.agents.relay import Relay
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.errors import TASK_NOT_FOUND, UNSUPPORTED_OPERATION
from posthouse.wire.a2a.states import ACTIVE, INTERRUPTED, TERMINAL, State
from posthouse.wire.a2a.types import Author, Event, Message, Part, SendRequest, Status, Task, TaskRequest
from posthouse.wire.dispatch.tunnel import Deliver

FIRST_POLL_S = 0.05
SLOWEST_POLL_S = 1.0
# A credential may take its person days to give.
SLOWEST_POLL_FOR_AUTH_S = 10.0
PATIENCE_S = 5.0
# Some servers say that a task waits a moment before they can take its answer.
ANSWER_RETRIES_S = (0.1, 0.4, 1.5)

# Errors which say that the request itself was at fault, so that nothing ran.
_BAD_REQUEST = (-32600, -32602, TASK_NOT_FOUND, 400, 404, 422)
_NOT_IMPLEMENTED = (-32601, UNSUPPORTED_OPERATION, 404, 405, 501)
_NOT_ACCEPTED = "The last answer was not accepted."
_NAMES_CONTEXT = re.compile(r"context[ _-]?id|(unknown|invalid|no such) context|context\b.{0,50} not found", re.I)


class A2AAgent:
    """An agent that goes away in the middle of a task has `patience_s` to come back with it."""

    def __init__(self, client: A2AClient, patience_s: float = PATIENCE_S) -> None:
        self._client, self._patience_s = client, patience_s

    async def card(self) -> Card:
        return await self._client.card()

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await self._client.connect()
        request = delivery.request
        if request.message.task_id:
            relay = Relay(emit, request.message.task_id, delivery.headers)
            if await self._answer(request, delivery.history or [], relay):
                await self._follow(relay)
                return
        if delivery.follow_up:
            request = replace(request, message=recap(delivery.history, request.message))
        relay = Relay(emit, "", delivery.headers)
        await self._open(replace(request, message=replace(request.message, task_id="")), relay)
        await self._follow(relay)

    async def resume(self, so_far: Task, headers: Mapping[str, str], emit: Emit) -> None:
        """Goes on with a turn that the agent knows by `so_far.id`, passing on only what is not in `so_far`.

        Raises `TurnLost` if the agent cannot show the task.
        """
        relay = Relay(emit, so_far.id, headers)
        relay.resume_from(so_far)
        await self._follow(relay, was_cut_off=True)

    async def cancel(self, agent_task_id: str) -> None:
        await self._client.connect()
        await self._client.call("CancelTask", TaskRequest(agent_task_id), Task, {})

    async def _open(self, request: SendRequest, relay: Relay) -> None:
        try:
            await self._send(request, relay)
        except AgentRefused as refused:
            may_be_context = refused.code in _BAD_REQUEST or _NAMES_CONTEXT.search(str(refused))
            if relay.heard or not (may_be_context and request.message.context_id):
                raise
            # Some agents take only a context that they made. The node learns its id from the updates.
            await self._send(replace(request, message=replace(request.message, context_id="")), relay)

    async def _answer(self, request: SendRequest, history: list[Message], relay: Relay) -> bool:
        """Sends a follow-up. Returns False if the agent has forgotten the task."""
        try:
            # Asked first, because some agents take a message for an unknown task as a new request.
            task = await self._look_up(relay)
            if task is None or task.status.state not in TERMINAL:
                question = (task and task.status.message) or _last_question(history)
                task = await self._send_until_taken(request, question, task, relay)
        except AgentRefused as refused:
            if relay.heard or refused.code != TASK_NOT_FOUND:
                raise
            return False
        if task is not None:
            await relay.pass_on(Event(task=task))
        return True

    async def _send_until_taken(
        self, request: SendRequest, question: Message | None, waiting: Task | None, relay: Relay
    ) -> Task | None:
        """If the answer is refused, returns the task as it then stands. A refusal is no verdict on the task."""
        message = replace(request.message, context_id=(waiting and waiting.context_id) or request.message.context_id)
        try:
            request = replace(request, message=in_askers_form(message, question) if question else message)
        except UnclearAnswer as unclear:
            return Task(relay.agent_task_id, _asked_again(State.INPUT_REQUIRED, question, unclear))
        pauses_s = list(ANSWER_RETRIES_S)
        while True:
            try:
                await self._send(request, relay)
                return None
            except AgentRefused as refused:
                if relay.heard or (task := await self._look_up(relay)) is None:
                    raise
                if task.status.state not in INTERRUPTED:
                    return task  # An earlier attempt's message got through, or this one ended the task.
                if refused.code in _BAD_REQUEST or not pauses_s:
                    return replace(task, status=_asked_again(task.status.state, question, refused))
            await trio.sleep(pauses_s.pop(0))

    async def _look_up(self, relay: Relay) -> Task | None:
        """The task before an answer has been taken, or None if the agent cannot show tasks."""
        try:
            return await self._get(relay)
        except TurnLost as error:
            raise NotReached(str(error)) from error
        except AgentFailed as error:
            if isinstance(error, AgentRefused) and error.code == TASK_NOT_FOUND:
                raise
            return None

    async def _send(self, request: SendRequest, relay: Relay) -> None:
        if self._client.streams:
            try:
                await self._stream(request, relay)
                return
            except AgentRefused as refused:
                # Some cards promise streaming that their server lacks.
                if relay.heard or refused.code not in _NOT_IMPLEMENTED:
                    raise
        # A follow-up blocks, because an immediate reply might still show the question that it answers.
        request.configuration.return_immediately = not request.message.task_id
        await relay.pass_on(await self._client.call("SendMessage", request, Event, relay.headers))
        await relay.end_of_response()

    async def _stream(self, request: SendRequest, relay: Relay) -> None:
        may_begin_with_snapshot = bool(request.message.task_id)
        try:
            async with aclosing(self._client.stream("SendStreamingMessage", request, Event, relay.headers)) as events:
                async for event in events:
                    task = event.task if may_begin_with_snapshot else None
                    may_begin_with_snapshot = False
                    if task is not None and task.status.state not in TERMINAL:
                        relay.start_from(task)
                        if task.status.state in INTERRUPTED:
                            continue  # The task as the last turn left it.
                    await relay.pass_on(event)
                    if relay.state in TERMINAL or relay.state is State.INPUT_REQUIRED:
                        return
        except TurnLost:
            if not (relay.heard and relay.agent_task_id):
                raise
            await self._follow(relay, was_cut_off=True)  # Only the stream may have broken.
            return
        if not (relay.heard or relay.agent_task_id):
            raise TurnLost("The agent closed its stream before it had sent anything.")
        await relay.end_of_response()

    async def _follow(self, relay: Relay, was_cut_off: bool = False) -> None:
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
            except AgentBusy:
                continue
            except (NotReached, TurnLost, AgentRefused) as trouble:
                code = trouble.code if isinstance(trouble, AgentRefused) else None
                away_since = min(away_since, trio.current_time())
                may_pass = code != TASK_NOT_FOUND and code not in _NOT_IMPLEMENTED
                if may_pass and trio.current_time() - away_since < self._patience_s:
                    continue
                if relay.state not in ACTIVE:
                    return  # The task can still wait for its sender's next message.
                if code in _NOT_IMPLEMENTED and not was_cut_off:
                    reason = f"The agent left the task unfinished, and does not answer GetTask. {trouble}"
                    raise AgentFailed(reason) from trouble
                raise TurnLost(str(trouble)) from trouble

    async def _subscribe(self, relay: Relay) -> bool:
        """Returns whether subscribing works with this agent. Without a snapshot first, chunks could be missed."""
        events = self._client.stream("SubscribeToTask", TaskRequest(relay.agent_task_id), Event, relay.headers)
        async with aclosing(events):
            try:
                first = await anext(events, None)
            except (AgentFailed, TurnLost):
                return False
            if first is None or first.task is None:
                return False
            await relay.pass_on(first)
            with suppress(TurnLost):
                while relay.state in ACTIVE and (event := await anext(events, None)):
                    await relay.pass_on(event)
                await relay.end_of_response()
        return True

    async def _get(self, relay: Relay) -> Task:
        request = TaskRequest(relay.agent_task_id, history_length=0)
        task = await self._client.call("GetTask", request, Task, relay.headers)
        if task.status.state is State.COMPLETED and not (task.artifacts or task.status.message or task.history):
            # Some agents leave their answer only in the history.
            return await self._client.call("GetTask", replace(request, history_length=1), Task, relay.headers)
        return task


def _last_question(history: list[Message]) -> Message | None:
    return next((message for message in reversed(history) if message.role is Author.AGENT), None)


def _asked_again(state: State, question: Message | None, cause: Exception) -> Status:
    note = Part(text=f"{_NOT_ACCEPTED} {cause}\n\n")
    if question is None:
        return Status(state, Message(str(uuid4()), Author.AGENT, [note]))
    parts = [part for part in question.parts if not (part.text or "").startswith(_NOT_ACCEPTED)]
    question = readable(replace(question, parts=parts))
    return Status(state, replace(question, message_id=str(uuid4()), parts=[note, *question.parts]))
