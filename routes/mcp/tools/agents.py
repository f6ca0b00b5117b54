"""Finding whom to send a task to."""

from typing import Annotated

from msgspec import Meta

from posthouse.actors.dispatch import RegistryEntry, RegistryQuery
from posthouse.routes.dispatch.registry import list_registry, public_address
from posthouse.routes.mcp.operations import InternalClient
from posthouse.routes.mcp.toolbox import READS, Arguments, tool
from posthouse.wire.a2a.cards import Card
from posthouse.wire.codec import Shape
from posthouse.wire.identity.principals import Access, AddressKind
from posthouse.wire.ledger.money import Uc

Handle = Annotated[str, Meta(max_length=100, description="An address's handle, such as `translator`.")]


class AgentSearch(RegistryQuery, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


class FoundAgent(Shape):
    handle: str
    kind: AddressKind
    name: str
    description: str
    skills: list[str]
    access: Access
    online: bool
    price_uc: Uc | None

    @classmethod
    def of(cls, found: RegistryEntry) -> "FoundAgent":
        skills = [skill.name or skill.id for skill in found.card.skills]
        names = (found.handle, found.kind, found.display_name, found.description)
        return cls(*names, skills, found.access, found.online, found.price_uc)


class FoundAgents(Shape):
    agents: list[FoundAgent]
    next: str | None


@tool(over=list_registry, hints=READS)
async def find_agents(arguments: AgentSearch, client: InternalClient) -> FoundAgents:
    """Searches the node's registry of agents and people. An address that is private to a workspace is not listed."""
    page = await client.call(list_registry, arguments)
    return FoundAgents([FoundAgent.of(profile) for profile in page.agents], page.next)


class AgentName(Arguments):
    handle: Handle


@tool(over=public_address, hints=READS)
async def read_card(arguments: AgentName, client: InternalClient) -> Card:
    """Reads an agent's A2A card: its skills, the media that it takes and gives, and its price if it has one."""
    return (await client.call(public_address, handle=arguments.handle)).card
