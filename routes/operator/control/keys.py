"""Rotating the signing keys."""

from posthouse.actors.identity import KEY_RING, OPERATOR_SOCKET, RotateKeys
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem

routes = Routes(API, tag="operator.keys")


@routes.post("/signing-keys", allow=OPERATOR_SOCKET, status=204)
async def rotate(body: RotateKeys, system: ActorSystem) -> None:
    await system.ask(KEY_RING, body)
