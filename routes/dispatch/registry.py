"""Looking addresses up."""

from quart import Request

from posthouse.actors.dispatch import PublicAddress, Registry, RegistryPage, RegistryQuery
from posthouse.actors.identity import ANYONE, AddressBook
from posthouse.routes.a2a.calls import AnonymousRate
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Principal

routes = Routes(API, tag="a2a.registry")


@routes.get("/registry/agents", allow=ANYONE)
async def list_registry(
    query: RegistryQuery, request: Request, caller: Principal, registry: Registry, rate: AnonymousRate
) -> RegistryPage:
    """Every address that is not for its workspace alone, with its card and grade, in the order of their handles."""
    if query.q or query.skill:
        rate.spend(request, caller)
    return await registry.page(query, caller)


@routes.get("/api/public/addresses/{handle}", allow=ANYONE)
async def public_address(handle: str, caller: Principal, book: AddressBook, registry: Registry) -> PublicAddress:
    """An address's card, grade and presence. A session also learns how its workspaces stand."""
    address = book.find(handle)
    profile = await registry.look_up(address, caller)
    if profile is None:
        raise NotFound(f"no address is named @{address.handle}")
    return profile
