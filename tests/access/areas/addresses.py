"""Addresses are managed by their owner and the workspace's admins. Connections are decided by admins."""

from posthouse.wire.dispatch.tunnel import PROTOCOL_VERSION
from tests.access.cast import ADMINS, AGENTS, AWAY, HOME, MEMBER, MEMBERS, OPERATOR, PEOPLE, SESSIONS
from tests.access.table import Row
from tests.access.world import PRIVATE


async def members_agent(world):
    return {"handle": (await world.node.add_agent(world.people["member"], world.unique())).handle}


async def members_own_address(world):
    return {"handle": world.people["member"].handle}


async def token(world):
    return {"token_id": (await world.do("member key", "POST /api/addresses/helper/tokens", {"label": PRIVATE}))["id"]}


async def third_partys_agent(world):
    return {"handle": (await world.node.add_agent(await world.node.add_person(world.unique()), world.unique())).handle}


async def request_from_away(world):
    asking = {"to": (await members_agent(world))["handle"]}
    return {"connection_id": (await world.do("away-member key", "POST /api/connections", asking))["id"]}


async def block_on_away(world):
    blocking = f"POST /api/addresses/{(await members_agent(world))['handle']}/blocks"
    return {"connection_id": (await world.do("admin key", blocking, {"workspace": "away"}))["id"]}


MANAGERS = MEMBER | ADMINS & HOME
ACCEPT = {"status": "accepted"}
TABLE = [
    Row("GET /api/addresses", PEOPLE),
    Row("POST /api/addresses", MEMBERS, body={"handle": "$unique"}),
    Row("PATCH /api/addresses/{handle}", MANAGERS, PEOPLE & AWAY, {"displayName": "Helper"}),
    Row("PATCH /api/addresses/{handle}", MEMBER, PEOPLE & AWAY, {"displayName": "Me"}, members_own_address),
    Row("PUT /api/addresses/{handle}/access", MANAGERS, PEOPLE & AWAY, {"access": "public"}),
    Row(
        "PUT /api/addresses/{handle}/owner",
        MANAGERS & SESSIONS,
        MEMBERS & AWAY & SESSIONS,
        {"owner": "colleague"},
        members_agent,
    ),
    Row("DELETE /api/addresses/{handle}", MANAGERS, MEMBERS & AWAY, given=members_agent),
    Row("GET /api/addresses/{handle}/tokens", MANAGERS, MEMBERS & AWAY, given=token),
    Row("POST /api/addresses/{handle}/tokens", MANAGERS, MEMBERS & AWAY, {}),
    Row("DELETE /api/addresses/{handle}/tokens/{token_id}", MANAGERS, MEMBERS & AWAY, given=token),
    Row(f"WEBSOCKET /tunnel?protocol={PROTOCOL_VERSION}", AGENTS),
    Row("GET /api/connections", PEOPLE),
    Row("POST /api/connections", MEMBERS, body={"to": "$handle"}, given=third_partys_agent),
    Row("PUT /api/connections/{connection_id}", ADMINS & HOME, OPERATOR, ACCEPT, request_from_away),
    Row(
        "DELETE /api/connections/{connection_id}",
        ADMINS & HOME | MEMBERS & AWAY - OPERATOR,
        OPERATOR,
        given=request_from_away,
    ),
    Row("DELETE /api/connections/{connection_id}", ADMINS & HOME, OPERATOR, given=block_on_away),
    Row("POST /api/addresses/{handle}/blocks", ADMINS & HOME, PEOPLE & AWAY, {"workspace": "away"}, members_agent),
]
