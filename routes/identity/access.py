"""Seeing and taking back the access that peers, OAuth clients and AgentID agents were given."""

from posthouse.actors.identity import (
    DIRECTORY,
    IN_PERSON,
    MEMBER,
    AddressBook,
    RevokeGrant,
    RevokePeer,
    TokenMint,
    UnbindAgent,
    managed,
)
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.preconditions import rechecked
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import oauth, pairing
from posthouse.storage.identity.oauth import GRANTS
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.delivery import PageQuery
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.oauth import Scope
from posthouse.wire.identity.principals import Principal
from posthouse.wire.paging import cut_page

routes = Routes(API, tag="api.access")


class PeerView(Shape):
    label: str
    # These two are the peer's own words.
    name: str
    card_url: str
    created_at: str
    last_used: str | None


class PeerPage(Shape):
    peers: list[PeerView]
    next_cursor: str | None


@routes.get("/api/addresses/{handle}/peers", allow=MEMBER)
async def list_peers(handle: str, query: PageQuery, caller: Principal, book: AddressBook, db: Reader) -> PeerPage:
    """The outside agents that are paired with an address, by label."""
    rows = pairing.peers_of(db, managed(book, caller, handle).id, query.cursor, query.limit + 1)
    page, cursor = cut_page(rows, query.limit, lambda row: row.label)
    peers = [
        PeerView(
            row.label,
            row.name,
            row.card_url,
            timestamp(row.created_ms),
            timestamp(row.used_ms) if row.used_ms else None,
        )
        for row in page
    ]
    return PeerPage(peers, cursor)


@routes.delete("/api/addresses/{handle}/peers/{label}", allow=MEMBER)
async def revoke_peer(handle: str, label: str, caller: Principal, book: AddressBook, system: ActorSystem) -> None:
    """Ends a peer's token and open streams at once, and cancels its unfinished tasks."""
    await system.ask(rechecked(managed, book, caller, handle).id, RevokePeer(label))


class PairingView(Shape):
    # The approval in the owner's inbox. Answering it decides the request.
    task_id: str
    user_code: str
    name: str
    card_url: str
    origin: str
    expires_at: str


class PairingList(Shape):
    pairings: list[PairingView]


@routes.get("/api/addresses/{handle}/pairings", allow=MEMBER)
async def list_pairings(handle: str, caller: Principal, book: AddressBook, db: Reader) -> PairingList:
    """The requests to pair that await a decision, oldest first."""
    return PairingList(
        [
            PairingView(row.approval_id, row.user_code, row.name, row.card_url, row.origin, timestamp(row.expires_ms))
            for row in pairing.pending(db, managed(book, caller, handle).id)
        ]
    )


@routes.delete("/api/addresses/{handle}/agentid", allow=MEMBER)
async def unbind_agent(handle: str, caller: Principal, book: AddressBook, system: ActorSystem) -> None:
    """Stops an AgentID agent from being this address, and revokes the address's OAuth grants."""
    await system.ask(DIRECTORY, UnbindAgent(rechecked(managed, book, caller, handle).id))


class GrantView(Shape):
    id: str
    client_name: str
    redirect_uri: str
    acts_as: str
    scope: Scope
    resource: str
    created_at: str
    expires_at: str


class GrantPage(Shape):
    grants: list[GrantView]
    next_cursor: str | None


@routes.get("/api/me/grants", allow=IN_PERSON)
async def list_grants(query: PageQuery, caller: Principal, book: AddressBook, db: Reader, mint: TokenMint) -> GrantPage:
    """The OAuth clients that act as the person or as one of their agents."""
    assert caller.person_id is not None
    rows = oauth.grants_of(db, caller.person_id, query.cursor, query.limit + 1)
    page, cursor = cut_page(rows, query.limit, lambda row: row.id)
    grants = [
        GrantView(
            id=row.id,
            client_name=row.client_name,
            redirect_uri=row.redirect_uri,
            acts_as=book.get(row.address_id).handle,
            scope=row.scope,
            resource=mint.resources[row.audience],
            created_at=timestamp(row.created_ms),
            expires_at=timestamp(row.expires_ms),
        )
        for row in page
    ]
    return GrantPage(grants, cursor)


@routes.delete("/api/me/grants/{grant_id}", allow=IN_PERSON)
async def revoke_grant(grant_id: str, caller: Principal, db: Reader, system: ActorSystem) -> None:
    """Ends a client's access and refresh tokens at once."""
    row = GRANTS.get(db, grant_id)
    if row is None or row.person_id != caller.person_id:
        raise NotFound("no such grant")
    await system.ask(row.id, RevokeGrant())
