"""A person's own settings, and workspaces. Models hold keys, so most of this needs a session."""

from posthouse.storage.identity.people import IDENTITIES, OutsideIdentity
from tests.access.cast import ADMINS, ANONYMOUS, AWAY, EVERYONE, HOME, MEMBER, OWNERS, PEOPLE, SESSIONS
from tests.access.table import Row
from tests.access.world import PRIVATE
from tests.support.node import PASSWORD
from tests.support.workspaces import add_member


async def members_key(world):
    return {"key_id": (await world.do("member session", "POST /api/keys", {"label": PRIVATE}))["id"]}


async def members_identity(world):
    identity = OutsideIdentity(world.unique(), "github", world.people["member"].id, PRIVATE)
    await world.commit(lambda change: change.write(IDENTITIES.insert(identity)))
    return {"identity_id": identity.id}


async def newcomer(world):
    return {"person_id": (await add_member(world.node, world.people["owner"], world.unique())).id}


async def invitation(world):
    invited = await world.do("admin session", "POST /api/invites", {"email": f"{PRIVATE}@example.com"})
    return {"invite_id": invited["invite"]["id"]}


async def third_workspaces_invitation(world):
    world.people["host"] = await world.node.add_person(world.unique())
    await world.renew("host session")
    return {"token": (await world.do("host session", "POST /api/invites", {}))["token"]}


async def sign_in_again(world, caller):
    if caller in PEOPLE:
        await world.renew(caller)


HOME_OWNER, OTHER_OWNERS = SESSIONS & OWNERS & HOME, SESSIONS & OWNERS & AWAY
TABLE = [
    Row("GET /api/me", PEOPLE),
    Row("PUT /api/me/password", SESSIONS, body={"currentPassword": PASSWORD, "password": PASSWORD}),
    Row("POST /api/me/verification", SESSIONS, status=409),
    Row("DELETE /api/me/identities/{identity_id}", SESSIONS & MEMBER, SESSIONS - MEMBER, given=members_identity),
    Row("POST /api/keys", SESSIONS, body={}),
    Row("POST /api/keys", SESSIONS & ADMINS, body={"role": "admin"}),
    Row("DELETE /api/keys/{key_id}", SESSIONS & MEMBER, SESSIONS - MEMBER, given=members_key),
    Row("GET /api/keys", SESSIONS, given=members_key),
    Row("POST /api/cli/authorize", SESSIONS, body={"challenge": "c" * 43}),
    Row("POST /api/cli/authorize", SESSIONS & ADMINS, body={"challenge": "c" * 43, "role": "admin"}),
    Row("GET /api/settings/notifications", SESSIONS),
    Row("PUT /api/settings/notifications", SESSIONS, body={"email": False}),
    Row("POST /api/settings/notifications/test", SESSIONS, status=503),
    Row("GET /api/settings/telegram", SESSIONS),
    Row("DELETE /api/settings/telegram", SESSIONS),
    Row("PUT /api/settings/telegram", SESSIONS, body={"token": "1:a"}, status=503),
    Row("POST /api/settings/telegram/pair", SESSIONS, status=503),
    Row("PUT /api/settings/telegram/level", SESSIONS, body={"level": "questions"}, status=503),
    Row("POST /api/settings/telegram/test", SESSIONS, status=503),
    Row("GET /api/users", PEOPLE),
    Row("GET /api/workspace/members", PEOPLE),
    Row("PUT /api/workspace", SESSIONS & ADMINS, body={"name": "Renamed"}),
    Row("PUT /api/workspace/members/{person_id}", HOME_OWNER, OTHER_OWNERS, {"role": "admin"}, newcomer),
    Row("DELETE /api/workspace/members/{person_id}", HOME_OWNER, OTHER_OWNERS, given=newcomer),
    Row("POST /api/invites", SESSIONS & ADMINS, body={}),
    Row("POST /api/invites", SESSIONS & OWNERS, body={"role": "owner"}),
    Row("GET /api/workspace/invites", SESSIONS & ADMINS, given=invitation),
    Row(
        "DELETE /api/workspace/invites/{invite_id}",
        SESSIONS & ADMINS & HOME,
        SESSIONS & ADMINS & AWAY,
        given=invitation,
    ),
    Row("GET /api/workspaces", SESSIONS),
    Row("POST /api/workspaces", SESSIONS, body={"slug": "$unique"}),
    Row("GET /api/invites/{token}", EVERYONE, given=third_workspaces_invitation),
    Row("POST /api/invites/{token}/accept", SESSIONS, given=third_workspaces_invitation),
    Row("POST /api/logout", PEOPLE | ANONYMOUS, after=sign_in_again),
]
