"""How other subjects hear of workers coming and going."""

from posthouse.actors.mailbox.messages import Presence
from posthouse.runtime.change import Change
from posthouse.storage.addresses import Address


class PresenceObserver:
    """Every subclass is built once. Its hook runs inside the address's handler."""

    def presence_changed(self, address: Address, before: Presence, now: Presence, change: Change) -> None:
        pass
