"""Start a scratch node with example agents, and watch one answer."""

import secrets
import tempfile
from pathlib import Path

import click
import httpx
import trio

from posthouse.actors.identity.addresses import CreateAgent
from posthouse.actors.identity.authenticator import Authenticator
from posthouse.actors.identity.credentials import IssueKeyByEmail
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.people import AddPerson
from posthouse.cli.node import listen, run_node
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import Backend, Emit, status
from posthouse.providers.agents.echo import Echo
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.runtime.wiring import Wiring
from posthouse.storage.store import Store, open_store
from posthouse.tunnel.client import Tunnel
from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Artifact, ArtifactUpdate, Author, Event, Message, Part, SendRequest, text_of
from posthouse.wire.settings import Site
from posthouse.wire.tunnel import Deliver

WORD_PAUSE_S = 0.04


class Guide(Echo):
    """Streams its answer a word at a time, as a model would."""

    async def card(self) -> Card:
        return Card("Guide", "Tells how its own task travelled.", "1")

    async def run(self, delivery: Deliver, emit: Emit) -> None:
        await emit(status(State.WORKING))
        answer = (
            f"You asked: {text_of(delivery.request.message.parts)!r} I was offline, so the node kept your task. "
            f"When my tunnel dialled in, it leased me task {delivery.task}, attempt {delivery.attempt}. "
            "Each of these words was on disk before you saw it."
        )
        for position, word in enumerate(answer.split()):
            chunk = Artifact("answer", [Part(text=f"{word} ")])
            await emit(Event(artifact_update=ArtifactUpdate(chunk, append=position > 0)))
            await trio.sleep(WORD_PAUSE_S)
        await emit(status(State.COMPLETED))


@click.command()
def command() -> None:
    with tempfile.TemporaryDirectory(prefix="posthouse-demo-") as folder, open_store(Path(folder)) as store:
        trio.run(_demonstrate, store)


async def _demonstrate(store: Store) -> None:
    site = Site(port=0)
    with listen(site) as listener:
        async with run_node(store, listener, [site], Clock()) as wiring, trio.open_nursery() as nursery:
            system, site = wiring.get(ActorSystem), wiring.get(Site)
            click.echo(f"A scratch node is serving {site.public_url}")
            await system.ask(DIRECTORY, AddPerson("you@example.com", "you", None))
            key = (await system.ask(DIRECTORY, IssueKeyByEmail("you@example.com"))).token
            for handle, backend in (("guide", Guide()), ("echo", Echo())):
                tunnel = await _add_agent(wiring, key, handle, backend)
                await _converse(site.address_url(handle), key, tunnel, nursery)
                tunnel.stop()


async def _add_agent(wiring: Wiring, key: str, handle: str, backend: Backend) -> Tunnel:
    owner = await wiring.get(Authenticator).identify(key)
    created = await wiring.get(ActorSystem).ask(DIRECTORY, CreateAgent(owner, handle))
    return Tunnel(wiring.get(Site).public_url, created.token, backend, capacity=4)


async def _converse(url: str, key: str, tunnel: Tunnel, nursery: trio.Nursery) -> None:
    question = "How did this reach you?"
    request = SendRequest(Message(secrets.token_hex(8), Author.USER, [Part(text=question)]))
    click.secho(f"\n{url} <- {question}", bold=True)
    async with httpx.AsyncClient(trust_env=False) as http:
        client = A2AClient(http, url, {"Authorization": f"Bearer {key}"})
        await client.connect()
        async for event in client.stream("SendStreamingMessage", request, Event, {}):
            if event.task is not None:
                click.secho(f"[{event.task.status.state.label}: the agent is offline; connecting it]", dim=True)
                nursery.start_soon(tunnel.run)
            elif event.artifact_update is not None:
                click.echo(text_of(event.artifact_update.artifact.parts), nl=False)
            elif event.status_update is not None and (state := event.status_update.status.state) is not State.WORKING:
                click.secho(f"\n[{state.label}]", dim=True)
