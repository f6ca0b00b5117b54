"""The node's own view of how it is set up."""

from posthouse.actors.identity import OPERATOR_SOCKET, Purpose, SigningKeys
from posthouse.actors.operator import Doctor
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.operator.doctor import Checkup

routes = Routes(API, tag="operator.doctor")


@routes.get("/checkup", allow=OPERATOR_SOCKET)
async def checkup(doctor: Doctor, keys: SigningKeys) -> Checkup:
    findings, is_serving = list(doctor.of_the_store()), doctor.system.resumes
    if is_serving:
        findings += doctor.of_the_running_node()
    return Checkup(findings, doctor.site.public_url if is_serving else "", keys.current(Purpose.VOUCHER).kid)
