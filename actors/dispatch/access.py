"""Who may work an address's inbox, and who may set its wake."""

from posthouse.actors.identity import AddressBook, managed
from posthouse.actors.tasks import has_reached
from posthouse.storage.identity.addresses import Address
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.wire.errors import Invalid, NotFound, Unauthenticated
from posthouse.wire.identity.principals import AddressKind, Principal, Via


def own_address(book: AddressBook, caller: Principal, typed_handle: str) -> Address:
    """A token means nothing at another address."""
    address = book.find(typed_handle)
    if caller.address_id != address.id:
        raise Unauthenticated(f"this is not a token of @{address.handle}")
    return address


def operated(book: AddressBook, caller: Principal, typed_handle: str) -> Address:
    """An agent's address, for the agent itself and for whoever manages it."""
    if caller.via is Via.ADDRESS_TOKEN:
        return own_address(book, caller, typed_handle)
    address = managed(book, caller, typed_handle)
    if address.kind is not AddressKind.AGENT:
        raise Invalid(f"@{address.handle} is a person's address, which has notifications and no wake")
    return address


def received(caller: Principal, task: TaskRow | None) -> TaskRow:
    if task is None or not has_reached(caller, task):
        raise NotFound("this inbox has no such task")
    return task
