"""Checking the store."""

from posthouse.actors.access.rules import OPERATOR_SOCKET
from posthouse.actors.verification import Verifier
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.verification import CheckResult

routes = Routes(API)


@routes.get("/verification", allow=OPERATOR_SOCKET)
async def verify(verifier: Verifier) -> list[CheckResult]:
    return await verifier.verify()
