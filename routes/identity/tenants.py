"""Hosted addresses of the signed-in person. A tenant is an ordinary address, and its owner token an address token."""

from typing import Annotated
from urllib.parse import parse_qs, urlencode

from quart import Request, Response

from posthouse.actors.identity import ANYONE, DIRECTORY, SESSION, SESSION_MEMBER, Authenticator, CreateAgent, NewAgent
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.callers import Callers
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import ErrorEnvelope, redirect, secret_reply
from posthouse.runtime.preconditions import rechecked
from posthouse.runtime.system import ActorSystem
from posthouse.storage.identity import addresses
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Conflict, Forbidden, Invalid, Refusal, Unauthenticated
from posthouse.wire.identity.principals import ANONYMOUS, Access, Principal
from posthouse.wire.identity.tenants import (
    REALM,
    AtLimit,
    CreatedTenant,
    InvalidName,
    NewTenant,
    NotSignedIn,
    ReservedName,
    Taken,
    Tenant,
    TenantError,
    TenantList,
    TenantStatus,
    WrongShape,
    tenant_name,
)
from posthouse.wire.settings import Settings, Site, about

# The routes find the session themselves: the request's shape is checked first, and the 401 is the contract's own.
routes = Routes(
    ErrorEnvelope(TenantError, lambda refusal: encode(TenantError.of(refusal)), REALM), tag="hosted.tenants"
)

FORM = "application/x-www-form-urlencoded"


class Hosting(Settings, frozen=True):
    region: Annotated[str, about("Where the node keeps its data, as /api/v1/tenants reports it.")] = "local"


class Tenants:
    def __init__(
        self,
        system: ActorSystem,
        callers: Callers,
        authenticator: Authenticator,
        bodies: Bodies,
        site: Site,
        hosting: Hosting,
    ) -> None:
        self._authenticator = authenticator
        self._system, self._callers, self._bodies, self._site, self._hosting = system, callers, bodies, site, hosting

    async def signed_in(self, request: Request) -> Principal:
        try:
            caller = await self._callers.identify(request)
        except Unauthenticated:
            caller = ANONYMOUS
        if not SESSION.admits(caller):
            raise NotSignedIn(self._site.public_url)
        return caller

    async def create_from_json(self, request: Request) -> Response:
        if request.mimetype != "application/json" or not self._callers.is_same_origin(request):
            raise WrongShape
        caller = await self.signed_in(request)
        try:
            name = decode(await self._bodies.read_json(request, caller), NewTenant).name
        except Invalid:
            raise InvalidName from None
        except Unauthenticated:
            raise NotSignedIn(self._site.public_url) from None
        created = await self._create(caller, name)
        address, url = created.address, self._site.address_url(created.address.handle)
        tenant = CreatedTenant(address.handle, address.id, _status(address), self._hosting.region, url, created.token)
        return secret_reply(tenant, 201)

    async def create_from_form(self, request: Request) -> Response:
        """Any site can post a form, so this one must say that it comes from the dashboard."""
        says_where_from = "Origin" in request.headers or request.headers.get("Sec-Fetch-Site") == "same-origin"
        if not (says_where_from and self._callers.is_same_origin(request)):
            raise WrongShape
        form = parse_qs((await self._bodies.read(request, ANONYMOUS)).decode(errors="replace"), keep_blank_values=True)
        if "name" not in form:
            raise WrongShape
        try:
            # The token stays out of the URL, and so out of the browser's history. The dashboard makes another.
            outcome = {"created": (await self._create(await self.signed_in(request), form["name"][0])).address.handle}
        except Refusal as refusal:
            outcome = {"error": TenantError.of(refusal).error}
        return redirect(f"{self._site.public_url}/app?{urlencode(outcome)}", 303)

    async def _create(self, caller: Principal, typed_name: str) -> NewAgent:
        SESSION_MEMBER.check(caller)
        name = tenant_name(typed_name)
        if self._site.is_dashboard(name):
            raise ReservedName(f"The name {name} is the dashboard's.")
        try:
            rechecked(self._authenticator.check_current, caller)
            return await self._system.ask(DIRECTORY, CreateAgent(caller, name, Access.CONNECTIONS))
        except Unauthenticated:
            raise NotSignedIn(self._site.public_url) from None
        except Forbidden as refusal:
            raise AtLimit(str(refusal)) from None
        except Conflict:
            raise Taken(f"The name {name} is taken.") from None


def _status(address: Address) -> TenantStatus:
    return TenantStatus.ACTIVE if address.suspended_ms is None else TenantStatus.SUSPENDED


@routes.post("/api/v1/tenants", allow=ANYONE, status=201, takes=NewTenant, reply=CreatedTenant)
async def create_tenant(request: Request, tenants: Tenants) -> Response:
    """Makes a hosted address. Its owner token is shown only here.

    Needs the session cookie. The dashboard's own form may post `name` here too, and is sent back to /app.
    """
    return await (tenants.create_from_form if request.mimetype == FORM else tenants.create_from_json)(request)


@routes.get("/api/v1/tenants", allow=ANYONE)
async def list_tenants(request: Request, tenants: Tenants, db: Reader, site: Site) -> TenantList:
    """The agents that the signed-in person owns, in all their workspaces.

    Needs the session cookie.
    """
    person_id = (await tenants.signed_in(request)).person_id
    assert person_id is not None
    owned = await db.run(addresses.agents_of, person_id)
    return TenantList([Tenant(one.id, one.handle, _status(one), site.address_url(one.handle)) for one in owned])
