"""The OAuth server and pairing. Only a person who is signed in hands out access."""

from posthouse.actors.identity.oauth.pairing import PairingLimits
from posthouse.routes.identity.oauth.exchanges import OAuthSettings
from posthouse.storage.identity.oauth import BOUND_AGENTS, BOUND_OWNERS, BoundAgent, BoundOwner
from tests.access.cast import ADMINS, AWAY, EVERYONE, HOME, MEMBER, MEMBERS, SESSIONS
from tests.access.table import Row
from tests.access.world import PRIVATE
from tests.support.accounts import ok
from tests.support.oauth import DEVICE_GRANT, REDIRECT, Client, ask_to_pair, in_inbox, pair

SETTINGS = (OAuthSettings(100_000), PairingLimits(1000, 1000, 1000, 1000))


async def prepare(world):
    world.browser = world.node.client(headers=world.headers["member session"])
    world.client = await Client(world.node).register(client_name=PRIVATE)
    stranger = await Client(world.node).register()
    world.values |= {"client": stranger.id, "request": await stranger.ticket(), "challenge": "c" * 43}
    await world.commit(lambda change: change.write(BOUND_OWNERS.insert(BoundOwner("o", world.people["member"].id))))


async def request_to_pair(world):
    code = ok(await ask_to_pair(world.node, "helper", client_name=PRIVATE))["user_code"]
    await in_inbox(world.browser, code)
    return {"code": code}


async def peer(world):
    return {"label": (await pair(world.node, world.browser, "helper", client_name=PRIVATE)).handle}


async def grant(world):
    tokens = await world.client.tokens(world.browser, "helper")
    return {"grant_id": tokens["refresh_token"].partition(".")[0]}


async def binding(world):
    bound = BoundAgent("agent", "o", world.agents["helper"].id)
    await world.commit(lambda change: change.write(BOUND_AGENTS.insert(bound)))
    return {}


MANAGERS, OTHERS = MEMBER | (ADMINS & HOME), MEMBERS & AWAY
ITS_OWNER, OTHER_SESSIONS = SESSIONS & MEMBER, SESSIONS - MEMBER
WELL_KNOWN = ("/.well-known/oauth-authorization-server", "/.well-known/oauth-protected-resource")
AUTHORIZE = "client_id={client}&response_type=code&code_challenge={challenge}&code_challenge_method=S256"
TABLE = [
    *(
        Row(f"GET {path}", EVERYONE)
        for each in WELL_KNOWN
        for path in (each, each + "/a/{handle}", "/a/{handle}" + each)
    ),
    Row("GET /.well-known/oauth-protected-resource/mcp", EVERYONE),
    Row("GET /.well-known/openid-configuration", EVERYONE),
    Row("GET /oauth/jwks", EVERYONE),
    Row("POST /oauth/register", EVERYONE, body={"redirect_uris": [REDIRECT]}),
    Row(f"GET /oauth/authorize?{AUTHORIZE}", EVERYONE),
    Row("GET /oauth/request?request={request}", EVERYONE),
    Row("POST /oauth/owner/consent", SESSIONS, body={"request": "$request", "decision": "approve"}),
    Row("POST /oauth/select", EVERYONE, body={"request": "$request", "decision": "reject"}),
    Row("POST /oauth/select", ITS_OWNER, OTHER_SESSIONS, {"request": "$request", "agent": "helper"}),
    Row("POST /oauth/revoke", EVERYONE, body={"client_id": "$client", "token": "dead"}),
    # No credential stands in for a ticket or a code.
    Row("GET /oauth/consent?request=none", EVERYONE, status=410),
    Row("POST /oauth/token", EVERYONE, body={"client_id": "$client", "grant_type": "authorization_code"}, status=400),
    Row("POST /a/{handle}/oauth/token", EVERYONE, body={"grant_type": DEVICE_GRANT}, status=400),
    Row("GET /api/me/grants", SESSIONS, given=grant),
    Row("DELETE /api/me/grants/{grant_id}", ITS_OWNER, OTHER_SESSIONS, given=grant),
    # Clerk and AgentID are off.
    Row("GET /oauth/callback", EVERYONE, status=503),
    Row("POST /oauth/social/connect", EVERYONE, status=503),
    Row("GET /oauth/agentid/bind?ticket=none", EVERYONE, status=503),
    Row("POST /oauth/agentid/bind", SESSIONS, body={"ticket": "none", "agent": "helper"}, status=410),
    Row("POST /oauth/clerk/link", SESSIONS, body={"token": "none"}, status=503),
    Row("DELETE /api/addresses/{handle}/agentid", MANAGERS, OTHERS, given=binding),
    Row("POST /a/{handle}/oauth/device_authorization", EVERYONE, body={"client_name": "Stranger"}),
    Row("POST /device", ITS_OWNER, OTHER_SESSIONS, {"user_code": "$code", "decision": "reject"}, request_to_pair),
    Row("GET /api/addresses/{handle}/pairings", MANAGERS, OTHERS, given=request_to_pair),
    Row("GET /api/addresses/{handle}/peers", MANAGERS, OTHERS, given=peer),
    Row("DELETE /api/addresses/{handle}/peers/{label}", MANAGERS, OTHERS, given=peer),
    Row("GET /device", EVERYONE),
]
