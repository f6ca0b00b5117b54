"""Checking the store."""

from posthouse.actors.identity import OPERATOR_SOCKET
from posthouse.actors.operator import Verifier
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.operator.verification import CheckResult

routes = Routes(API, tag="operator.verification")


@routes.get("/verification", allow=OPERATOR_SOCKET)
async def verify(verifier: Verifier) -> list[CheckResult]:
    return await verifier.verify()
