"""The state of the actor system."""

from posthouse.actors.access.rules import OPERATOR_SOCKET
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.statistics import Statistics
from posthouse.runtime.system import ActorSystem

routes = Routes(API)


@routes.get("/statistics", allow=OPERATOR_SOCKET)
async def statistics(system: ActorSystem) -> Statistics:
    return system.statistics()
