"""How other subjects hear of workers coming and going."""

from posthouse.actors.tasks import Presence
from posthouse.runtime.change import Change
from posthouse.storage.identity.addresses import Address


class PresenceObserver:
    """Subclasses are listed in actors/assembly.py. The hook runs inside the address's handler."""

    def presence_changed(self, address: Address, before: Presence, now: Presence, change: Change) -> None:
        pass
