"""The demo's agents: two that sell their work, and an editor who hires them and writes with a model."""

import httpx
import trio
from msgspec import Raw

from posthouse.cli.demo.model import MODEL, OUTPUT_CAP, SECTIONS, SERVICE
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import Emit, status
from posthouse.providers.agents.echo import Echo
from posthouse.wire.a2a.cards import Card, Skill
from posthouse.wire.a2a.metadata import PAYMENT, TASK_HEADER
from posthouse.wire.a2a.states import TERMINAL, State
from posthouse.wire.a2a.types import (
    Artifact,
    ArtifactUpdate,
    Author,
    Event,
    Message,
    Part,
    SendRequest,
    Task,
    TaskRequest,
    text_of,
)
from posthouse.wire.codec import encode
from posthouse.wire.dispatch.tunnel import Deliver
from posthouse.wire.ledger.spending import Charge
from posthouse.wire.settings import Site

WORD_PAUSE_S = 0.08
POLL_S = 0.3


class Specialist(Echo):
    """Streams a stock answer a word at a time, as a model would, and says what the work cost."""

    def __init__(self, name: str, about: str, answer: str, charge_uc: int) -> None:
        self._name, self._about, self._answer, self._charge_uc = name, about, answer, charge_uc

    async def card(self) -> Card:
        return _card(self._name, self._about)

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await emit(status(State.WORKING))
        answer = self._answer.format(topic=text_of(delivery.request.message.parts)[:80])
        for position, word in enumerate(answer.split()):
            await emit(_chunk(f" {word}" if position else word, append=position > 0))
            await trio.sleep(WORD_PAUSE_S)
        done = status(State.COMPLETED)
        assert done.status_update is not None
        done.status_update.metadata = {PAYMENT: Raw(encode(Charge(str(self._charge_uc))))}
        await emit(done)


class Editor(Echo):
    """Knows nothing of prices. It only names the task that it works on, which puts what it hires under that budget."""

    def __init__(self, http: httpx.AsyncClient, site: Site, token: str, hires: list[str]) -> None:
        self._http, self._model_url = http, f"{site.public_url}/s/{SERVICE}/chat/completions"
        credential = {"Authorization": f"Bearer {token}"}
        self._hires = {handle: A2AClient(http, site.address_url(handle), credential) for handle in hires}

    async def card(self) -> Card:
        return _card("Editor", "Makes an article by hiring specialists.")

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        pieces = []
        for handle, client in self._hires.items():
            await emit(status(State.WORKING, f"Hiring @{handle}"))
            task = await _hire(client, delivery)
            if task.status.state is not State.COMPLETED:
                await emit(status(State.FAILED, f"The task for @{handle} was {task.status.state.label}."))
                return
            pieces += [text_of(artifact.parts) for artifact in task.artifacts]
        for section in SECTIONS:
            await emit(status(State.WORKING, f"Writing the {section}"))
            reply = await self._ask_model(f"Write the {section}.", delivery.token)
            if reply.is_error:
                await emit(status(State.FAILED, f"The model call was refused: {reply.json()['error']['message']}."))
                return
            pieces.append(reply.json()["choices"][0]["message"]["content"])
        await emit(_chunk("\n".join(pieces), append=False))
        await emit(status(State.COMPLETED))

    async def _ask_model(self, prompt: str, task_token: str) -> httpx.Response:
        """The task's token stands where a provider's key would. A call may wait for the budget to be raised."""
        body = {"model": MODEL, "messages": [{"role": "user", "content": prompt}], "max_tokens": OUTPUT_CAP}
        headers = {"Authorization": f"Bearer {task_token}"}
        return await self._http.post(self._model_url, json=body, headers=headers, timeout=None)


async def _hire(client: A2AClient, delivery: Deliver) -> Task:
    await client.connect()
    # Derived from the editor's own task, so that a second attempt at that hires nobody twice.
    request = SendRequest(Message(delivery.task, Author.USER, delivery.request.message.parts))
    task = (await client.call("SendMessage", request, Event, {TASK_HEADER: delivery.task})).task
    assert task is not None
    while task.status.state not in TERMINAL:
        await trio.sleep(POLL_S)
        task = await client.call("GetTask", TaskRequest(task.id), Task, {})
    return task


def _card(name: str, about: str) -> Card:
    return Card(name, about, "1", skills=[Skill(name.lower(), name, about, ["demo"], ["Lighthouses"])])


def _chunk(text: str, append: bool) -> Event:
    return Event(artifact_update=ArtifactUpdate(Artifact("answer", [Part(text=text)]), append=append))
