"""What the bindings share: the call that a request makes, and its protocol version."""

from quart import Request

from posthouse.actors.access.addresses import AddressAccess
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.tasks.messages import Call
from posthouse.wire.a2a.errors import VersionNotSupported
from posthouse.wire.a2a.metadata import TASK_HEADER
from posthouse.wire.identity import Principal

VERSION_HEADER = "A2A-Version"


class Calls:
    def __init__(self, book: AddressBook, access: AddressAccess) -> None:
        self._book, self._access = book, access

    def of(self, request: Request, caller: Principal, handle: str) -> Call:
        address = self._book.find(handle)
        self._access.check_reachable(caller, address)
        return Call(caller, address, request.headers.get(TASK_HEADER, "").strip())


def check_version(request: Request) -> None:
    """The method names of 1.0 belong to no other version, so a request that names none is taken for 1.0."""
    version = (request.headers.get(VERSION_HEADER) or request.args.get(VERSION_HEADER, "")).strip()
    if version and version.split(".")[:2] not in (["1"], ["1", "0"]):
        raise VersionNotSupported(f"this node speaks A2A 1.0, not {version[:32]}")
