"""Trips to AgentID and back, and tying AgentID's agents and Clerk's users to the node's own."""

import hmac

import msgspec
from quart import Request, Response

from posthouse.actors.access.oauth import lendable_agents
from posthouse.actors.access.rules import ANYONE, SESSION, SIGNED_IN
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.oauth.agentid import BIND_PATH, BindAgent, BoundAgents, Introduction
from posthouse.actors.oauth.authorizations import Authorization, Authorizations
from posthouse.actors.oauth.clerk import ClerkSessions, SocialSessions
from posthouse.actors.oauth.tickets import Ticket, Tickets
from posthouse.providers.agentid import CALLBACK_PATH, AgentId, VerifiedAgent
from posthouse.providers.clerk import Clerk
from posthouse.routes.http.callers import Callers
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import secret_reply
from posthouse.routes.oauth.exchanges import FORM, OAUTH, Exchanges, for_browsers, redirect
from posthouse.routes.pages.rendering import HTML
from posthouse.runtime.system import ActorSystem
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape
from posthouse.wire.errors import Forbidden, Unauthenticated
from posthouse.wire.identity import Principal, Via
from posthouse.wire.ids import new_token
from posthouse.wire.oauth import claimed_name

routes = Routes(OAUTH)

_COOKIE = "agentid"
_TRIP_LIFETIME_S = 600


class Renewal(msgspec.Struct):
    clerk_user_id: str
    external_account_id: str


class Trip(Ticket):
    """Travels as the `state` of a sign-in at AgentID."""

    purpose, lifetime_s = "AgentID sign-in", _TRIP_LIFETIME_S

    verifier: str
    nonce: str
    # The value of a cookie, so that a client's request ends in the browser that agreed to it.
    browser: str
    asked: Authorization | None
    renewal: Renewal | None


class Arrival(msgspec.Struct):
    state: str = ""
    code: str = ""
    iss: str = ""


class AgentIdTrips:
    def __init__(self, agentid: AgentId, tickets: Tickets, callers: Callers) -> None:
        self._agentid, self._tickets, self._callers = agentid, tickets, callers

    async def begin(self, errand: Authorization | Renewal) -> tuple[str, str]:
        """Where to send the browser, and what to mark it with."""
        asked, renewal = (errand, None) if isinstance(errand, Authorization) else (None, errand)
        trip = Trip(new_token(""), new_token(""), new_token(""), asked, renewal)
        return await self._agentid.authorization_url(self._tickets.seal(trip), trip.verifier, trip.nonce), trip.browser

    def mark_browser(self, response: Response, browser: str) -> None:
        self._callers.set_cookie(response, _COOKIE, browser, _TRIP_LIFETIME_S)

    async def end(self, request: Request, arrival: Arrival) -> tuple[Trip, VerifiedAgent | None]:
        self._agentid.require()
        trip, browser = self._tickets.open(arrival.state, Trip), self._callers.cookie(request, _COOKIE)
        if trip.asked is not None and not hmac.compare_digest(browser.encode(), trip.browser.encode()):
            raise Forbidden("this sign-in was started in another browser; start again")
        if not arrival.code:
            return trip, None
        return trip, await self._agentid.exchange(arrival.code, arrival.iss, trip.verifier, trip.nonce)


@routes.route("GET", CALLBACK_PATH, allow=ANYONE, status=302)
@for_browsers
async def agentid_callback(
    query: Arrival,
    request: Request,
    exchanges: Exchanges,
    trips: AgentIdTrips,
    authorizations: Authorizations,
    agents: BoundAgents,
    social: SocialSessions,
    book: AddressBook,
) -> Response:
    """Where AgentID sends an agent back. One that has no address yet gets a link for its owner."""
    exchanges.throttle(request)
    trip, agent = await trips.end(request, query)
    if trip.asked is not None:
        if agent is None:
            return redirect(authorizations.denial(trip.asked))
        address_id = agents.introduced(agent, trip.asked.audience).address_id
        assert address_id is not None
        return redirect(await authorizations.grant_agent(trip.asked, book.get(address_id)))
    if agent is None or trip.renewal is None:
        raise Forbidden("AgentID did not sign the agent in")
    await social.renew(trip.renewal.clerk_user_id, trip.renewal.external_account_id, agent)
    return await exchanges.page(
        "notice", title="Renewed", text="The agent's Clerk sessions work here for another 24 hours."
    )


class SocialConnection(Shape):
    authorization_url: str


@routes.post("/oauth/social/connect", allow=ANYONE, reply=SocialConnection)
async def connect_social(
    request: Request, exchanges: Exchanges, clerk: Clerk, agentid: AgentId, trips: AgentIdTrips
) -> Response:
    """Starts renewing the AgentID identity behind a Clerk session, whose token is sent as the bearer token."""
    clerk.require()
    agentid.require()
    exchanges.throttle(request)
    # The session cannot be identified in the usual way, since what is being renewed may have lapsed.
    if request.authorization is None or not request.authorization.token:
        raise Unauthenticated("this needs an agent's Clerk session token")
    _, user = await clerk.session(request.authorization.token)
    url, _ = await trips.begin(Renewal(user.id, user.agent_account().id))
    return secret_reply(SocialConnection(url))


class Introduced(msgspec.Struct):
    ticket: str


class Binding(Introduced):
    agent: str


@routes.get(BIND_PATH, allow=ANYONE, reply=HTML)
@for_browsers
async def binding_page(
    query: Introduced, caller: Principal, exchanges: Exchanges, agentid: AgentId, tickets: Tickets, db: Reader
) -> Response:
    """Asks an agent's owner which of their addresses the agent is."""
    agentid.require()
    agent = tickets.open(query.ticket, Introduction).agent
    if caller.via is Via.ANONYMOUS:
        return redirect(exchanges.sign_in_url(BIND_PATH, ticket=query.ticket))
    SIGNED_IN.check(caller)
    assert caller.person_id is not None
    handles = [address.handle for address in lendable_agents(db, caller.person_id)]
    return await exchanges.page(
        "bind", agent=agent, name=claimed_name(agent.name or ""), ticket=query.ticket, handles=handles
    )


@routes.post(BIND_PATH, allow=SIGNED_IN, takes=(FORM, Binding), reply=HTML)
@for_browsers
async def bind_agent(
    request: Request,
    caller: Principal,
    exchanges: Exchanges,
    tickets: Tickets,
    authorizations: Authorizations,
    system: ActorSystem,
) -> Response:
    """Makes an AgentID agent one of the person's addresses, and the person that agent's owner for good."""
    form = await exchanges.read(request, Binding)
    agent, address = tickets.open(form.ticket, Introduction).agent, authorizations.own_agent(caller, form.agent)
    await system.ask(DIRECTORY, BindAgent(address.owner_id, address.id, agent))
    return await exchanges.page(
        "notice", title="Done", text=f"When it next signs in with AgentID, it is @{address.handle}."
    )


class ClerkLink(Shape):
    token: str


@routes.post("/oauth/clerk/link", allow=SESSION, status=204)
async def link_clerk(body: ClerkLink, caller: Principal, sessions: ClerkSessions) -> None:
    """Makes the user of a Clerk session token stand for the person who is signed in."""
    assert caller.person_id is not None
    await sessions.link(caller.person_id, body.token)
