"""Whom a caller means by a handle."""

from posthouse.actors.identity import AddressBook
from posthouse.storage.identity import addresses
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.wire.errors import Invalid, Unauthenticated
from posthouse.wire.identity.principals import Principal, Via
from posthouse.wire.ids import fold_handle
from posthouse.wire.tasks.questions import OWNER


class Recipients:
    def __init__(self, book: AddressBook, db: Reader) -> None:
        self._book, self._db = book, db

    def find(self, caller: Principal, handle: str) -> Address:
        """`~owner` is the person who owns the calling agent."""
        if "~" not in handle or fold_handle(handle) != OWNER:
            return self._book.find(handle)
        if caller.via is not Via.ADDRESS_TOKEN or caller.address_id is None:
            refusal = Unauthenticated if caller.via is Via.ANONYMOUS else Invalid
            raise refusal(f"{OWNER} names an agent's owner, so it needs that agent's address token")
        return addresses.of_person(self._db, self._book.get(caller.address_id).owner_id)
