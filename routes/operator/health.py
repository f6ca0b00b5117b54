"""Liveness."""

from posthouse.actors.identity import ANYONE
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.codec import Shape

routes = Routes(API, tag="health")


class Health(Shape):
    ok: bool


@routes.get("/healthz", allow=ANYONE)
async def healthz() -> Health:
    """Answers while the node serves."""
    return Health(ok=True)
