"""Rotating the signing keys."""

from posthouse.actors.access.rules import OPERATOR_SOCKET
from posthouse.actors.signing import KEY_RING, RotateKeys
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem

routes = Routes(API)


@routes.post("/signing-keys", allow=OPERATOR_SOCKET, status=204)
async def rotate(body: RotateKeys, system: ActorSystem) -> None:
    await system.ask(KEY_RING, body)
