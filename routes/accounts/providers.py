"""The ways to sign in, and signing in with GitHub or Google."""

import hmac
from typing import Annotated

import msgspec
from cryptography.exceptions import InvalidTag
from quart import Request, Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.access.rules import ANYONE, SESSION
from posthouse.actors.accounts.identities import LinkIdentity, SignInFromOutside, UnlinkIdentity
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.mail import AccountMail
from posthouse.actors.identity.settings import Accounts, Signup
from posthouse.providers.sign_in import SignInProvider
from posthouse.routes.api.sessions import SignInGuard
from posthouse.routes.http.callers import Callers
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem
from posthouse.storage import people
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import Shape, decode, encode
from posthouse.wire.errors import Forbidden, NotFound
from posthouse.wire.identity import Name, Principal
from posthouse.wire.ids import new_token
from posthouse.wire.settings import Site

routes = Routes(API)

_COOKIE = "oauth"
_TRIP_LIFETIME_S = 10 * 60


class SignInMethods(Shape):
    password: bool
    email_link: bool
    github: bool
    google: bool
    signup: Signup
    needs_setup: bool


@routes.get("/api/auth/methods", allow=ANYONE)
async def methods(providers: list[SignInProvider], mail: AccountMail, settings: Accounts, db: Reader) -> SignInMethods:
    """What a sign-in page should offer."""
    on = {provider.name: provider.is_on for provider in providers}
    return SignInMethods(True, mail.is_on, on["github"], on["google"], settings.signup, not people.anyone(db))


class Departure(Shape):
    invite: Name = ""
    # Adds the provider's account to the person who is signed in.
    link: bool = False
    # A page to come back to. Much longer, and the trip would not fit its cookie.
    next: Annotated[str, msgspec.Meta(pattern=r"^/(app|device|oauth)([/?#][!-~]{0,1500})?$(?!\n)")] = "/app"


class Trip(msgspec.Struct):
    """One browser's visit to a provider. The browser keeps it, sealed, so starting one costs no write."""

    state: str
    verifier: str
    expires_ms: int
    departure: Departure
    linking_person_id: str | None


class Trips:
    def __init__(
        self, providers: list[SignInProvider], callers: Callers, vault: Vault, site: Site, clock: Clock
    ) -> None:
        self._providers = {provider.name: provider for provider in providers}
        self._callers, self._vault, self._site, self._clock = callers, vault, site, clock

    def provider(self, name: str) -> SignInProvider:
        if name not in self._providers:
            raise NotFound(f"the sign-in providers are {' and '.join(self._providers)}")
        self._providers[name].require()
        return self._providers[name]

    def redirect_uri(self, provider: SignInProvider) -> str:
        return f"{self._site.public_url}/api/auth/{provider.name}/callback"

    async def begin(self, provider: SignInProvider, departure: Departure, linking_person_id: str | None) -> Response:
        expires_ms = self._clock.now_ms() + _TRIP_LIFETIME_S * 1000
        trip = Trip(new_token(""), new_token(""), expires_ms, departure, linking_person_id)
        response = _redirect(await provider.authorization_url(self.redirect_uri(provider), trip.state, trip.verifier))
        sealed = self._vault.seal(encode(trip), f"{_COOKIE}:{provider.name}")
        self._callers.set_cookie(response, _COOKIE, sealed.hex(), _TRIP_LIFETIME_S)
        return response

    def resume(self, provider: SignInProvider, request: Request, state: str) -> Trip:
        stale = Forbidden("this sign-in was not started in this browser in the last 10 minutes; start again")
        try:
            sealed = bytes.fromhex(self._callers.cookie(request, _COOKIE))
            trip = decode(self._vault.unseal(sealed, f"{_COOKIE}:{provider.name}"), Trip)
        except (ValueError, InvalidTag):
            raise stale from None
        if trip.expires_ms <= self._clock.now_ms() or not hmac.compare_digest(trip.state.encode(), state.encode()):
            raise stale
        return trip

    def end(self, trip: Trip) -> Response:
        response = _redirect(self._site.public_url + trip.departure.next)
        self._callers.set_cookie(response, _COOKIE, "", 0)
        return response


def _redirect(url: str) -> Response:
    return TrioResponse(b"", 302, {"Location": url})


@routes.route("GET", "/api/auth/{provider}/start", allow=ANYONE, status=302)
async def start(
    provider: str, query: Departure, request: Request, caller: Principal, guard: SignInGuard, trips: Trips
) -> Response:
    """Sends the browser to `github` or `google`."""
    if query.link:
        SESSION.check(caller)
        guard.check(request)
    else:
        guard.throttle(request)
    return await trips.begin(trips.provider(provider), query, caller.person_id if query.link else None)


class Arrival(Shape):
    state: str = ""
    code: str = ""
    error: str = ""


@routes.route("GET", "/api/auth/{provider}/callback", allow=ANYONE, status=302)
async def callback(
    provider: str,
    query: Arrival,
    request: Request,
    caller: Principal,
    guard: SignInGuard,
    trips: Trips,
    system: ActorSystem,
    callers: Callers,
) -> Response:
    """Where the provider sends the browser back. Sets the session cookie and goes on to the web app."""
    guard.throttle(request)
    source = trips.provider(provider)
    trip = trips.resume(source, request, query.state)
    if not query.code:
        raise Forbidden(f"{source.name} did not sign you in: {query.error[:100] or 'it sent no code'}")
    if trip.linking_person_id not in (None, caller.person_id):
        raise Forbidden("whoever began to link this account is no longer signed in")
    account = await source.account(query.code, trips.redirect_uri(source), trip.verifier)
    response = trips.end(trip)
    if trip.linking_person_id is not None:
        await system.ask(DIRECTORY, LinkIdentity(trip.linking_person_id, account))
    else:
        session = await system.ask(DIRECTORY, SignInFromOutside(account, trip.departure.invite))
        callers.set_session(response, session.token)
    return response


@routes.delete("/api/me/identities/{identity_id}", allow=SESSION)
async def unlink(identity_id: str, caller: Principal, system: ActorSystem) -> None:
    """Stops a GitHub or Google account from signing the person in."""
    assert caller.person_id is not None
    await system.ask(DIRECTORY, UnlinkIdentity(caller.person_id, identity_id))
