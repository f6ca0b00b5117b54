"""The credits API's report of liveness and mode."""

from typing import Literal

from posthouse.actors.access.rules import ANYONE
from posthouse.providers.stripe import StripeSettings
from posthouse.routes.credits.envelope import V1
from posthouse.routes.http.endpoints import Routes
from posthouse.wire.codec import Shape
from posthouse.wire.payments import Mode

routes = Routes(V1)


class GatewayHealth(Shape):
    ok: bool
    payments: Literal[Mode, "off"]


@routes.get("/health", allow=ANYONE)
async def read_health(stripe: StripeSettings) -> GatewayHealth:
    """Answers while the node serves. `payments` says whether its money is real."""
    return GatewayHealth(True, stripe.mode or "off")
