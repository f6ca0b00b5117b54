"""Addresses and who may call them, cached so that a request costs no read."""

from collections.abc import Callable
from functools import partial

from posthouse.storage.cache import Cache, RowChanges
from posthouse.storage.identity import addresses, connections, people
from posthouse.storage.identity.addresses import ADDRESSES, Address
from posthouse.storage.identity.connections import Connection
from posthouse.storage.identity.people import WORKSPACES, Workspace
from posthouse.storage.reader import Reader
from posthouse.wire.errors import NotFound
from posthouse.wire.ids import fold_handle


class AddressBook:
    """The rows that it returns are shared: read them, never change them."""

    def __init__(self, db: Reader, changes: RowChanges) -> None:
        self._db = db
        self._by_handle = Cache(changes, self._read_by_handle, lambda _, address: (address.id,))
        self._workspaces = Cache(changes, partial(WORKSPACES.get, db))
        self._workspace_ids = Cache(changes, partial(people.workspace_ids, db))
        self._connections: Cache[tuple[str, str], Connection | None] = Cache(
            changes, lambda pair: connections.between(db, *pair), lambda pair, _: pair
        )
        # By id. Deleted addresses too, since tasks outlive them.
        self.get: Callable[[str], Address] = Cache(changes, self._read_by_id).__getitem__

    def find(self, typed_handle: str) -> Address:
        return self._by_handle[fold_handle(typed_handle)]

    def workspaces_of(self, address: Address) -> frozenset[str]:
        if address.workspace_id is None:
            return self._workspace_ids[address.owner_id]
        return frozenset((address.workspace_id,))

    def workspace(self, workspace_id: str) -> Workspace:
        workspace = self._workspaces[workspace_id]
        if workspace is None:
            raise NotFound("no such workspace")
        return workspace

    def connection(self, workspace_id: str | None, address_id: str) -> Connection | None:
        return None if workspace_id is None else self._connections[workspace_id, address_id]

    def _read_by_handle(self, handle: str) -> Address:
        address = addresses.by_handle(self._db, handle)
        if address is None:
            raise NotFound(f"no address is named @{handle[:64]}")
        return address

    def _read_by_id(self, address_id: str) -> Address:
        address = ADDRESSES.get(self._db, address_id)
        if address is None:
            raise NotFound("no such address")
        return address
