"""The operator's view of the running node."""

from posthouse.actors.delivery import Deliveries
from posthouse.actors.identity import OPERATOR_SESSION
from posthouse.actors.operator import REPAIRS, RetryLetter
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.operator.control.runtime import Switch
from posthouse.runtime.statistics import Statistics
from posthouse.runtime.system import ActorSystem
from posthouse.storage import letters
from posthouse.storage.letters import SetAsideLetter
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape

routes = Routes(API, tag="api.node")

SHOWN_LETTERS = 100


class NodeView(Shape):
    statistics: Statistics
    deliveries_paused: bool
    set_aside: list[SetAsideLetter]
    set_aside_count: int


@routes.get("/api/node", allow=OPERATOR_SESSION)
async def read_node(system: ActorSystem, db: Reader, deliveries: Deliveries) -> NodeView:
    """Counters since the node started, as `posthouse stats` gives them, and the 100 oldest messages set aside."""
    set_aside = await db.run(letters.set_aside)
    return NodeView(system.statistics(), deliveries.paused, set_aside[:SHOWN_LETTERS], len(set_aside))


@routes.post("/api/node/set-aside/retry", allow=OPERATOR_SESSION, status=204)
async def retry_set_aside(body: RetryLetter, system: ActorSystem) -> None:
    """Gives a message that was set aside to its actor again."""
    await system.ask(REPAIRS, body)


@routes.put("/api/node/deliveries", allow=OPERATOR_SESSION, status=204)
async def pause_deliveries(body: Switch, deliveries: Deliveries) -> None:
    """Holds back or resumes every webhook, push notification and mail. None is lost meanwhile."""
    await deliveries.set_paused(body.paused)
