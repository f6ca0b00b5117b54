"""Which addresses are online, for code that cannot stop to ask a dispatcher."""

from functools import partial

from posthouse.storage.cache import Cache, RowChanges
from posthouse.storage.dispatch import agent_endpoints
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.wire.identity.principals import AddressKind


class OnlineAddresses:
    def __init__(self, db: Reader, changes: RowChanges) -> None:
        self._by_tunnel: set[str] = set()
        self.endpoint_checks = Cache(changes, partial(agent_endpoints.last_check, db))

    def __contains__(self, address: Address) -> bool:
        if address.id in self._by_tunnel or address.kind is AddressKind.HUMAN:
            return True
        return address.sealed_endpoint is not None and self.endpoint_checks[address.id] == ""

    def set_by_tunnel(self, address_id: str, is_online: bool) -> None:
        (self._by_tunnel.add if is_online else self._by_tunnel.discard)(address_id)
