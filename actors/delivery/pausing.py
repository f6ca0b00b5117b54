"""The switch that holds back every delivery of the node. Paused deliveries are still stored."""

from posthouse.actors.delivery.endpoint import CheckDeliveries
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.system import ActorSystem
from posthouse.storage.delivery import deliveries
from posthouse.storage.reader import Reader

SWITCH = "node"


class DeliverySwitch(Actor):
    kind = "delivery_switch"

    def __init__(self, key: str, db: Reader, system: ActorSystem) -> None:
        super().__init__(key)
        self._db, self._system = db, system

    def wake_endpoints(self) -> None:
        for endpoint_id in deliveries.endpoints_with_pending(self._db):
            self._system.tell(endpoint_id, CheckDeliveries())


class PauseDeliveries(ActorMessage[None]):
    paused: bool


@handler
def pause_deliveries(switch: DeliverySwitch, message: PauseDeliveries, change: Change) -> None:
    change.write(deliveries.set_paused(message.paused))
    if not message.paused:
        change.after(switch.wake_endpoints)
