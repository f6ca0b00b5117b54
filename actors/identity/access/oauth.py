"""Who may pair, and what a person may let a client act as."""

from posthouse.actors.identity.access.rules import PERSON, Rule
from posthouse.storage.identity import addresses, people
from posthouse.storage.identity.addresses import ADDRESSES, Address
from posthouse.storage.identity.people import PEOPLE
from posthouse.storage.reader import Db
from posthouse.wire.errors import Forbidden, Unauthenticated
from posthouse.wire.identity.principals import Access, Audience, Principal, Role, Via

PERSON_OR_SOCIAL = Rule(
    PERSON.needs,
    lambda caller: PERSON.admits(caller) or caller.audience is Audience.SOCIAL,
    PERSON.audiences | {Audience.SOCIAL},
)


def takes_peers(address: Address) -> bool:
    return address.access is not Access.WORKSPACE and is_live(address)


def is_live(address: Address) -> bool:
    return address.deleted_ms is None and address.suspended_ms is None


def may_lend(db: Db, person_id: str, agent: Address) -> bool:
    """Acting as an agent spends its credit, so only its owner allows that, and not an admin."""
    if agent.owner_id != person_id or agent.workspace_id is None or not is_live(agent):
        return False
    membership = people.membership(db, person_id, agent.workspace_id)
    return membership is not None and membership.role is not Role.VIEWER


def lendable_agents(db: Db, person_id: str) -> list[Address]:
    owned = sorted(addresses.agents_of(db, person_id), key=lambda agent: agent.handle)
    return [agent for agent in owned if may_lend(db, person_id, agent)]


def as_agent(db: Db, credential_id: str, audience: Audience, address_id: str, lender_id: str) -> Principal:
    agent = ADDRESSES.get(db, address_id)
    if agent is None or not may_lend(db, lender_id, agent):
        raise Unauthenticated("this credential's agent has been deleted, suspended or handed over")
    return Principal(Via.ADDRESS_TOKEN, credential_id, agent.id, agent.handle, agent.workspace_id, audience=audience)


def as_person(
    db: Db, via: Via, credential_id: str, audience: Audience, person_id: str, workspace_id: str | None
) -> Principal:
    """In their oldest workspace, unless one is named. Never an operator: that takes the node's own sign-in."""
    person, address = PEOPLE.get(db, person_id), addresses.of_person(db, person_id)
    if person is None or person.disabled_ms is not None or not is_live(address):
        raise Unauthenticated("the node's operator has disabled this credential's person")
    membership = people.membership(db, person_id, workspace_id)
    if membership is None and workspace_id is not None:
        raise Forbidden("this credential has no place in that workspace")
    workspace_id, role = (membership.workspace_id, membership.role) if membership else (None, None)
    return Principal(via, credential_id, address.id, address.handle, workspace_id, person_id, role, audience=audience)
