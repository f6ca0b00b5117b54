"""Buying credit with real money."""

from typing import Annotated

from msgspec import Meta
from quart import Request, Response

from posthouse.actors.identity import ANYONE, IN_PERSON
from posthouse.actors.ledger import (
    ACCOUNT_HOLDER,
    CALLBACK_PATH,
    CREDITS_PAGE,
    SPENDER,
    PaymentAccess,
    PaymentIntegrations,
    TopUps,
    Wallets,
)
from posthouse.providers.link import Link
from posthouse.providers.stripe import StripeSettings
from posthouse.routes.http.attempts import STRICT_KEY, Attempts
from posthouse.routes.http.bodies import Bodies
from posthouse.routes.http.endpoints import Media, Routes
from posthouse.routes.http.envelopes import redirect
from posthouse.routes.ledger.envelope import V1
from posthouse.wire.a2a.metadata import TASK_HEADER
from posthouse.wire.codec import Shape
from posthouse.wire.errors import Refusal
from posthouse.wire.identity.principals import ANONYMOUS, Principal
from posthouse.wire.ledger.payments import (
    CURRENCY,
    MAX_CENTS,
    MIN_CENTS,
    NewCheckout,
    NewTopUp,
    PaymentStatus,
    TopUpView,
)
from posthouse.wire.operator.integrations import X402, Integration, IntegrationSource
from posthouse.wire.settings import Site

routes = Routes(V1, tag="credits.payments")

Opaque = Annotated[str, Meta(max_length=2048)]


class Integrations(Shape):
    integrations: list[Integration]


@routes.get("/v1/integrations", allow=ANYONE)
async def list_integrations(sources: list[IntegrationSource]) -> Integrations:
    """Which outside services this node is set up for, and the settings that the others lack."""
    return Integrations(sorted((found for source in sources for found in source.report()), key=lambda one: one.id))


@routes.get("/v1/payments/status", allow=ACCOUNT_HOLDER)
async def read_payment_status(
    caller: Principal,
    access: PaymentAccess,
    settings: StripeSettings,
    providers: PaymentIntegrations,
    wallets: Wallets,
    top_ups: TopUps,
) -> PaymentStatus:
    """Whether credit can be bought, whether the owner has connected Link, and the top-ups that are still open."""
    return PaymentStatus(
        enabled=settings.is_on,
        mode=settings.mode,
        minimum_cents=MIN_CENTS,
        maximum_cents=MAX_CENTS,
        currency=CURRENCY,
        stripe=providers.stripe,
        link=providers.link,
        x402=X402,
        link_connected=providers.link.configured and wallets.is_connected(access.owner_of(caller)),
        open=await top_ups.list_open(caller),
    )


@routes.post("/v1/payments/checkout", allow=IN_PERSON, status=201)
async def create_checkout(
    body: NewCheckout, request: Request, caller: Principal, attempts: Attempts, top_ups: TopUps
) -> TopUpView:
    """Opens a Stripe Checkout page, for an amount or for an agent's request. Credit follows only the payment."""
    return await top_ups.check_out(caller, attempts.of(request, caller, body, STRICT_KEY), body)


@routes.post("/v1/payments/topups", allow=SPENDER, status=201)
async def request_top_up(
    body: NewTopUp, request: Request, caller: Principal, attempts: Attempts, top_ups: TopUps
) -> TopUpView:
    """Asks the account's owner to buy it credit. An operation in `retain` runs once, after the payment."""
    within_task = request.headers.get(TASK_HEADER, "").strip()
    return await top_ups.request(caller, attempts.of(request, caller, body, STRICT_KEY), body, within_task)


@routes.get("/v1/payments/topups/{top_up_id}", allow=ACCOUNT_HOLDER)
async def read_top_up(top_up_id: str, caller: Principal, top_ups: TopUps) -> TopUpView:
    """For the account and its owner."""
    return top_ups.read(caller, top_up_id)


@routes.delete("/v1/payments/topups/{top_up_id}", allow=SPENDER, status=200)
async def cancel_top_up(top_up_id: str, caller: Principal, top_ups: TopUps) -> TopUpView:
    """Withdraws the request and closes its Checkout page, unless it has been paid."""
    return await top_ups.cancel(caller, top_up_id)


class Received(Shape):
    received: bool = True


@routes.post("/v1/payments/stripe/webhook", allow=ANYONE, takes=Media("application/json"))
async def receive_stripe_event(request: Request, bodies: Bodies, top_ups: TopUps) -> Received:
    """For Stripe, which signs each event in `Stripe-Signature`."""
    await top_ups.take_event(await bodies.read(request, ANONYMOUS), request.headers.get("Stripe-Signature", ""))
    return Received()


class LinkAuthorization(Shape):
    authorization_url: str


@routes.post("/v1/payments/link/connect", allow=IN_PERSON)
async def start_link_connection(caller: Principal, wallets: Wallets) -> LinkAuthorization:
    """Where to send the browser, so that the person's agents can ask for top-ups in Link."""
    return LinkAuthorization(wallets.authorization_url(_person(caller)))


@routes.delete("/v1/payments/link/connect", allow=IN_PERSON)
async def end_link_connection(caller: Principal, wallets: Wallets) -> None:
    """Forgets and revokes the person's Link tokens."""
    await wallets.disconnect(_person(caller))


class LinkReturn(Shape):
    code: Opaque = ""
    state: Opaque = ""


@routes.route("GET", CALLBACK_PATH, allow=IN_PERSON, status=303, reply=Media("text/html"))
async def return_from_link(query: LinkReturn, caller: Principal, link: Link, wallets: Wallets, site: Site) -> Response:
    """Where Link sends the browser. Leads on to the credits page."""
    link.require()
    try:
        await wallets.connect(_person(caller), query.code, query.state)
        outcome = "connected"
    except Refusal:
        outcome = "failed"
    return redirect(f"{site.public_url}{CREDITS_PAGE}?link={outcome}", 303)


class LinkGrant(Shape):
    code: Opaque
    state: Opaque


class LinkConnection(Shape):
    connected: bool = True


@routes.post(CALLBACK_PATH, allow=IN_PERSON)
async def finish_link_connection(body: LinkGrant, caller: Principal, wallets: Wallets) -> LinkConnection:
    """The same, for a client that has caught the code and state itself."""
    await wallets.connect(_person(caller), body.code, body.state)
    return LinkConnection()


def _person(caller: Principal) -> str:
    assert caller.person_id is not None
    return caller.person_id
