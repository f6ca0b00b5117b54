"""The switch that holds back every delivery of the node. Paused deliveries are still stored."""

from posthouse.actors.delivery.endpoint import CheckDeliveries
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.delivery import deliveries
from posthouse.storage.reader import Reader

SWITCH = "node"


class DeliverySwitch(Actor):
    kind = "delivery_switch"

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self.db = db


class PauseDeliveries(ActorMessage[None]):
    paused: bool


@handler
def pause_deliveries(switch: DeliverySwitch, message: PauseDeliveries, change: Change) -> None:
    change.write(deliveries.set_paused(message.paused))
    if not message.paused:
        change.tell(switch.key, WakeEndpoints())


class WakeEndpoints(ActorMessage[None]):
    """A message and not an effect, so that it is tried again if its read fails."""


@handler
def wake_endpoints(switch: DeliverySwitch, message: WakeEndpoints, change: Change) -> None:
    for endpoint_id in deliveries.endpoints_with_pending(switch.db):
        change.tell(endpoint_id, CheckDeliveries())
