"""A workspace's addresses."""

import shlex
from typing import Annotated

from msgspec import Meta

from posthouse.actors.access.rules import MEMBER, VIEWER
from posthouse.actors.cards import Cards
from posthouse.actors.identity.addresses import CreateAgent
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.mailbox.messages import GetPresence
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage import addresses, tasks
from posthouse.storage.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.wire.a2a.cards import CARD_PATH, Card
from posthouse.wire.agent_endpoint import AgentEndpoint
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.identity import Access, AddressKind, Principal
from posthouse.wire.settings import Site

routes = Routes(API)

Deadline = Annotated[float, Meta(gt=0, le=10 * 365 * 24 * 3600)]


class Load(Shape):
    sessions: int
    capacity: int
    in_flight: int
    waiting: int


class AddressView(Shape):
    id: str
    handle: str
    kind: AddressKind
    display_name: str
    description: str
    access: Access
    url: str
    card_url: str
    card: Card
    online: bool
    stats: Load
    queue_deadline_seconds: float | None
    silence_deadline_seconds: float | None
    created_at: str


class AddressViews:
    def __init__(self, system: ActorSystem, db: Reader, cards: Cards, site: Site) -> None:
        self._system, self._db, self._cards, self._site = system, db, cards, site

    async def of(self, rows: list[Address], caller: Principal) -> list[AddressView]:
        presences = await self._system.ask_all([(address.id, GetPresence()) for address in rows])
        return [
            AddressView(
                id=address.id,
                handle=address.handle,
                kind=address.kind,
                display_name=address.display_name,
                description=address.description,
                access=address.access,
                url=self._site.address_url(address.handle),
                card_url=self._site.address_url(address.handle) + CARD_PATH,
                card=self._cards.card(address, caller),
                online=presence.sessions > 0 or address.kind is AddressKind.HUMAN or bool(address.sealed_endpoint),
                stats=Load(
                    presence.sessions, presence.capacity, presence.in_flight, tasks.queue_depth(self._db, address.id)
                ),
                queue_deadline_seconds=address.queue_deadline_s,
                silence_deadline_seconds=address.silence_deadline_s,
                created_at=timestamp(address.created_ms),
            )
            for address, presence in zip(rows, presences, strict=True)
        ]


class AddressList(Shape):
    addresses: list[AddressView]


@routes.get("/api/addresses", allow=VIEWER)
async def list_addresses(caller: Principal, db: Reader, views: AddressViews) -> AddressList:
    """The workspace's agents and people, with who is online and how much waits for them."""
    assert caller.workspace_id is not None
    return AddressList(await views.of(await db.run(addresses.in_workspace, caller.workspace_id), caller))


class NewAddress(Shape):
    handle: str
    display_name: Annotated[str, Meta(max_length=200)] = ""
    description: Annotated[str, Meta(max_length=4000)] = ""
    access: Access = Access.CONNECTIONS
    endpoint: str | None = None
    endpoint_headers: dict[str, str] = {}
    queue_deadline_seconds: Deadline | None = None
    silence_deadline_seconds: Deadline | None = None


class CreatedAddress(Shape):
    address: AddressView
    token: str
    command: str


@routes.post("/api/addresses", allow=MEMBER, status=201)
async def create_address(
    body: NewAddress, caller: Principal, system: ActorSystem, views: AddressViews, site: Site
) -> CreatedAddress:
    """Makes an address for an agent. Its token is shown only here."""
    created = await system.ask(
        DIRECTORY,
        CreateAgent(
            by=caller,
            handle=body.handle,
            access=body.access,
            display_name=body.display_name,
            description=body.description,
            queue_deadline_s=body.queue_deadline_seconds,
            silence_deadline_s=body.silence_deadline_seconds,
            endpoint=AgentEndpoint(body.endpoint.strip(), body.endpoint_headers) if body.endpoint else None,
        ),
    )
    (view,) = await views.of([created.address], caller)
    command = shlex.join(["posthouse", "tunnel", "--server", site.public_url, "--token", created.token, "--echo"])
    return CreatedAddress(view, created.token, command)
