"""Adding people."""

import msgspec

from posthouse.actors.identity.addresses import free_handle
from posthouse.actors.identity.directory import Directory
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import people
from posthouse.storage.addresses import ADDRESSES, Address
from posthouse.storage.people import MEMBERSHIPS, PEOPLE, WORKSPACES, Membership, Person, Workspace
from posthouse.wire.errors import Conflict
from posthouse.wire.identity import Access, AddressKind, Role
from posthouse.wire.ids import new_email, new_id


class NewPerson(msgspec.Struct):
    person: Person
    address: Address


class AddPerson(Message[NewPerson]):
    """A verified person, who owns a new workspace named after their handle. The first person is the operator."""

    email: str
    handle: str
    password_hash: str | None
    operator: bool = False


@handler
def add_person(directory: Directory, message: AddPerson, change: Change) -> NewPerson:
    db, now_ms = directory.db, change.now_ms
    email = new_email(message.email)
    if people.by_email(db, email) is not None:
        raise Conflict(f"{email} already has an account")
    handle = free_handle(directory, message.handle)
    if people.workspace_by_slug(db, handle) is not None:
        raise Conflict(f"a workspace named {handle} already exists")

    operator = message.operator or not people.anyone(db)
    person = Person(new_id("usr"), email, message.password_hash, True, operator, now_ms)
    workspace = Workspace(new_id("wsp"), handle, handle, now_ms)
    address = Address(new_id("adr"), handle, AddressKind.HUMAN, None, person.id, Access.WORKSPACE, now_ms)
    change.write(
        PEOPLE.insert(person),
        WORKSPACES.insert(workspace),
        MEMBERSHIPS.insert(Membership(new_id("mem"), workspace.id, person.id, Role.OWNER, now_ms)),
        ADDRESSES.insert(address),
    )
    return NewPerson(person, address)
