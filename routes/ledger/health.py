"""The credits API's report of liveness and mode."""

from typing import Literal

from posthouse.actors.identity import ANYONE
from posthouse.providers.stripe import StripeSettings
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.wire.codec import Shape
from posthouse.wire.ledger.payments import Mode

routes = Routes(V1, tag="credits.health")


class GatewayHealth(Shape):
    ok: bool
    payments: Literal[Mode, "off"]


@routes.get("/health", allow=ANYONE)
async def read_health(stripe: StripeSettings) -> GatewayHealth:
    """Answers while the node serves. `payments` says whether its money is real."""
    return GatewayHealth(True, stripe.mode or "off")
