"""Who may see and call an address."""

from posthouse.actors.identity.address_book import AddressBook
from posthouse.storage.addresses import Address
from posthouse.wire.errors import Forbidden, Unauthenticated
from posthouse.wire.identity import Access, Principal, Via


class AddressAccess:
    def __init__(self, book: AddressBook) -> None:
        self._book = book

    def is_colleague(self, caller: Principal, address: Address) -> bool:
        return caller.workspace_id in self._book.workspaces_of(address)

    def may_see_details(self, caller: Principal, address: Address) -> bool:
        return address.access is not Access.WORKSPACE or self.is_colleague(caller, address)

    def check_reachable(self, caller: Principal, address: Address) -> None:
        """For every call to an address."""
        if caller.via is Via.ANONYMOUS and address.access is not Access.PUBLIC:
            raise Unauthenticated(
                f"@{address.handle} is not public: send `Authorization: Bearer` with an address token or an API key"
            )

    def check_new_task(self, caller: Principal, address: Address) -> None:
        """Later calls on a task belong to its sender, whatever has become of the address's access."""
        self.check_reachable(caller, address)
        if address.access is not Access.PUBLIC and not self.is_colleague(caller, address):
            raise Forbidden(f"@{address.handle} takes no tasks from your workspace")
