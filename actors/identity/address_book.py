"""Addresses and who may call them, remembered so that a request costs no read."""

from functools import lru_cache, partial

from posthouse.storage import addresses, connections, people
from posthouse.storage.addresses import ADDRESSES, Address
from posthouse.storage.connections import Connection
from posthouse.storage.people import WORKSPACES, Workspace
from posthouse.storage.reader import Reader
from posthouse.wire.errors import NotFound
from posthouse.wire.ids import fold_handle

MAX_REMEMBERED = 20_000


class AddressBook:
    """The rows that it returns are shared: read them, never change them."""

    def __init__(self, db: Reader) -> None:
        self._db = db
        self._by_handle: dict[str, Address] = {}
        self._by_id: dict[str, Address] = {}
        remembered = lru_cache(MAX_REMEMBERED)
        self._workspace = remembered(partial(WORKSPACES.get, db))
        self._workspace_ids = remembered(partial(people.workspace_ids, db))
        self._connection = remembered(partial(connections.between, db))

    def find(self, typed_handle: str) -> Address:
        handle = fold_handle(typed_handle)
        address = self._by_handle.get(handle)
        if address is None:
            address = addresses.by_handle(self._db, handle)
            if address is None:
                raise NotFound(f"no address is named @{handle[:64]}")
            self._by_handle[handle] = self._remember(address)
        return address

    def get(self, address_id: str) -> Address:
        """Deleted addresses too, since tasks outlive them."""
        address = self._by_id.get(address_id)
        if address is None:
            address = ADDRESSES.get(self._db, address_id)
            if address is None:
                raise NotFound("no such address")
            self._remember(address)
        return address

    def workspaces_of(self, address: Address) -> frozenset[str]:
        if address.workspace_id is None:
            return self._workspace_ids(address.owner_id)
        return frozenset((address.workspace_id,))

    def workspace(self, workspace_id: str) -> Workspace:
        workspace = self._workspace(workspace_id)
        if workspace is None:
            raise NotFound("no such workspace")
        return workspace

    def connection(self, workspace_id: str | None, address_id: str) -> Connection | None:
        return None if workspace_id is None else self._connection(workspace_id, address_id)

    def forget(self) -> None:
        self._workspace.cache_clear()
        self._workspace_ids.cache_clear()
        self._connection.cache_clear()
        self._by_handle.clear()
        self._by_id.clear()

    def _remember(self, address: Address) -> Address:
        if len(self._by_id) >= MAX_REMEMBERED:
            self.forget()
        self._by_id[address.id] = address
        return address
