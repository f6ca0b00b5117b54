"""What makes an address's URL all that its agent and its callers need to know."""

from msgspec import structs
from quart import Websocket

from posthouse.actors.dispatch import WorkerSessions, own_address
from posthouse.actors.identity import ADDRESS_TOKEN, AddressBook, Authenticator
from posthouse.routes.a2a import rpc
from posthouse.routes.dispatch import tunnel
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.http.streams import Streams
from posthouse.wire.identity.principals import Principal
from posthouse.wire.settings import Limits

routes = Routes(API, tag="hosted.roots")

# JSON-RPC at the address's own URL is the very same route.
(_RPC,) = rpc.routes.endpoints
routes.endpoints.append(structs.replace(_RPC, path="/a/{handle}"))


@routes.websocket("/a/{handle}/tunnel", allow=ADDRESS_TOKEN)
async def open_address_tunnel(
    handle: str,
    request: Websocket,
    query: tunnel.Handshake,
    caller: Principal,
    book: AddressBook,
    sessions: WorkerSessions,
    streams: Streams,
    limits: Limits,
    authenticator: Authenticator,
) -> None:
    """The tunnel, for a token of this address."""
    own_address(book, caller, handle)
    await tunnel.open_tunnel(request, query, caller, book, sessions, streams, limits, authenticator)
