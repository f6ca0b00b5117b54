"""Making addresses, and keeping their agents' cards."""

import msgspec

from posthouse.actors.identity.credentials import issue
from posthouse.actors.identity.directory import Directory
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage import addresses
from posthouse.storage.addresses import ADDRESSES, Address
from posthouse.wire.agent_endpoint import AgentEndpoint
from posthouse.wire.codec import encode
from posthouse.wire.errors import Conflict
from posthouse.wire.identity import Access, AddressKind, Principal, Via
from posthouse.wire.ids import new_handle, new_id


def free_handle(directory: Directory, typed: str) -> str:
    handle = new_handle(typed)
    if addresses.by_handle(directory.db, handle) is not None:
        raise Conflict(f"the handle {handle} is taken")
    return handle


class NewAgent(msgspec.Struct):
    address: Address
    token: str


class CreateAgent(Message[NewAgent]):
    by: Principal
    handle: str
    access: Access = Access.CONNECTIONS
    display_name: str = ""
    description: str = ""
    queue_deadline_s: float | None = None
    silence_deadline_s: float | None = None
    endpoint: AgentEndpoint | None = None


@handler
def create_agent(directory: Directory, message: CreateAgent, change: Change) -> NewAgent:
    assert message.by.person_id is not None
    address = Address(
        id=new_id("adr"),
        handle=free_handle(directory, message.handle),
        kind=AddressKind.AGENT,
        workspace_id=message.by.workspace_id,
        owner_id=message.by.person_id,
        access=message.access,
        created_ms=change.now_ms,
        display_name=message.display_name.strip(),
        description=message.description.strip(),
        queue_deadline_s=message.queue_deadline_s,
        silence_deadline_s=message.silence_deadline_s,
    )
    if message.endpoint is not None:
        address.sealed_endpoint = directory.vault.seal(encode(message.endpoint), address.id)
    change.write(ADDRESSES.insert(address))
    for observer in directory.observers:
        observer.address_created(address, change)
    return NewAgent(address, issue(change, Via.ADDRESS_TOKEN, address.id, "first").token)


class SaveCard(Message[None]):
    address_id: str
    card: bytes


@handler
def save_card(directory: Directory, message: SaveCard, change: Change) -> None:
    address = ADDRESSES.get(directory.db, message.address_id)
    if address is not None and address.card != message.card:
        address.card = message.card
        change.write(ADDRESSES.update(address, "card"))
