"""The state of the actor system, and its switches."""

from posthouse.actors.delivery import Deliveries
from posthouse.actors.identity import OPERATOR_SOCKET
from posthouse.actors.operator import REPAIRS, RetryLetter
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.statistics import Statistics
from posthouse.runtime.system import ActorSystem
from posthouse.storage import letters
from posthouse.storage.letters import SetAsideLetter
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape

routes = Routes(API, tag="operator.runtime")


@routes.get("/statistics", allow=OPERATOR_SOCKET)
async def statistics(system: ActorSystem) -> Statistics:
    return system.statistics()


@routes.get("/set-aside", allow=OPERATOR_SOCKET)
async def set_aside(db: Reader) -> list[SetAsideLetter]:
    return letters.set_aside(db)


@routes.post("/set-aside/retry", allow=OPERATOR_SOCKET, status=204)
async def retry(body: RetryLetter, system: ActorSystem) -> None:
    await system.ask(REPAIRS, body)


class Switch(Shape):
    paused: bool


@routes.put("/deliveries", allow=OPERATOR_SOCKET, status=204)
async def switch_deliveries(body: Switch, deliveries: Deliveries) -> None:
    await deliveries.set_paused(body.paused)
