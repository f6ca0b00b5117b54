"""Connections between a workspace and addresses outside it."""

from typing import Annotated

from msgspec import Meta

from posthouse.actors.identity import (
    DIRECTORY,
    MEMBER,
    PERSON,
    VIEWER,
    AddressBook,
    BlockWorkspace,
    DecideConnection,
    DeleteConnection,
    RequestConnection,
)
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import connections
from posthouse.storage.identity.connections import Connection
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.identity.principals import ConnectionStatus, Principal

routes = Routes(API, tag="accounts.connections")


class ConnectionView(Shape):
    id: str
    workspace: str
    to: str
    status: ConnectionStatus
    note: str
    rate_per_min: int
    created_at: str
    updated_at: str


def _view(connection: Connection, book: AddressBook) -> ConnectionView:
    return ConnectionView(
        id=connection.id,
        workspace=book.workspace(connection.workspace_id).slug,
        to=book.get(connection.address_id).handle,
        status=connection.status,
        note=connection.note,
        rate_per_min=connection.rate_per_min,
        created_at=timestamp(connection.created_ms),
        updated_at=timestamp(connection.updated_ms),
    )


class ConnectionList(Shape):
    outgoing: list[ConnectionView]
    incoming: list[ConnectionView]


@routes.get("/api/connections", allow=VIEWER)
async def list_connections(caller: Principal, db: Reader, book: AddressBook) -> ConnectionList:
    """What the workspace has asked of others, and what others have asked of its agents and of the caller."""
    assert caller.workspace_id is not None
    assert caller.address_id is not None
    outgoing = await db.run(connections.outgoing, caller.workspace_id)
    incoming = await db.run(connections.incoming, caller.workspace_id, caller.address_id)
    return ConnectionList([_view(one, book) for one in outgoing], [_view(one, book) for one in incoming])


class ConnectionRequest(Shape):
    to: str
    note: Annotated[str, Meta(max_length=1000)] = ""


@routes.post("/api/connections", allow=MEMBER, status=201)
async def request_connection(
    body: ConnectionRequest, caller: Principal, system: ActorSystem, book: AddressBook
) -> ConnectionView:
    """Asks that the workspace may send tasks to an address outside it."""
    return _view(await system.ask(DIRECTORY, RequestConnection(caller, body.to, body.note)), book)


class ConnectionDecision(Shape):
    status: ConnectionStatus | None = None
    rate_per_min: Annotated[int, Meta(ge=1, le=10**9)] | None = None


@routes.put("/api/connections/{connection_id}", allow=PERSON)
async def decide_connection(
    connection_id: str, body: ConnectionDecision, caller: Principal, system: ActorSystem, book: AddressBook
) -> ConnectionView:
    """Accepts, declines or blocks, and sets how many new tasks a minute the connection allows."""
    return _view(
        await system.ask(DIRECTORY, DecideConnection(caller, connection_id, body.status, body.rate_per_min)), book
    )


@routes.delete("/api/connections/{connection_id}", allow=PERSON)
async def delete_connection(connection_id: str, caller: Principal, system: ActorSystem) -> None:
    """Either side may, but only the side that blocked can lift a block."""
    await system.ask(DIRECTORY, DeleteConnection(caller, connection_id))


class Block(Shape):
    workspace: str


@routes.post("/api/addresses/{handle}/blocks", allow=PERSON, status=201)
async def block_workspace(
    handle: str, body: Block, caller: Principal, system: ActorSystem, book: AddressBook
) -> ConnectionView:
    """Blocks a workspace, whether or not it has asked to connect."""
    return _view(await system.ask(DIRECTORY, BlockWorkspace(caller, handle, body.workspace)), book)
