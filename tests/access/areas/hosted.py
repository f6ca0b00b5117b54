"""An inbox is its agent's alone. Its wake is also its managers', and tenants are made in a browser's session."""

from posthouse.wire.dispatch.tunnel import PROTOCOL_VERSION
from tests.access.areas.a2a import SEND, guarded, rpc
from tests.access.cast import ACTORS, ADMINS, AGENT, AWAY, EVERYONE, HOME, MEMBER, MEMBERS, SESSIONS
from tests.access.table import Row

OWNER = "/a/{handle}/owner"
TASK = f"{OWNER}/tasks/{{task_id}}"
OPERATORS, OUTSIDERS = AGENT | MEMBER | (ADMINS & HOME), MEMBERS & AWAY


async def task(world):
    return {"task_id": await world.send("member key", "helper")}


async def siblings_task(world):
    return {"task_id": await world.send("helper token", "sibling")}


async def wake(world):
    await world.do("helper token", "PUT /a/helper/owner/wake", {"url": world.values["receiver"]})
    return {}


def task_rows(route, body=None):
    """Even a task that the agent sent is missing from its inbox."""
    return Row(route, AGENT, body=body, given=task), Row(route, set(), AGENT, body, siblings_task)


TABLE = [
    Row("GET /.well-known/api-catalog", EVERYONE),
    Row("GET /api/v1/tenants", SESSIONS),
    Row("POST /api/v1/tenants", SESSIONS & MEMBERS, body={"name": "$unique"}),
    Row("POST /a/{handle}", ACTORS & HOME, body=rpc("SendMessage", SEND), given=guarded),
    Row(f"GET {OWNER}/inbox", AGENT, given=task),
    *task_rows(f"GET {TASK}"),
    *task_rows(f"GET {TASK}/history"),
    *task_rows(f"POST {TASK}/working"),
    *task_rows(f"POST {TASK}/reply", {"text": "done"}),
    Row(f"GET {OWNER}/wake", OPERATORS, OUTSIDERS, given=wake),
    Row(f"PUT {OWNER}/wake", OPERATORS, OUTSIDERS, {"url": "$receiver"}),
    Row(f"POST {OWNER}/wake/test", OPERATORS, OUTSIDERS, given=wake),
    Row(f"GET {OWNER}/wake/deliveries", OPERATORS, OUTSIDERS, given=wake),
    Row(f"DELETE {OWNER}/wake", OPERATORS, OUTSIDERS, given=wake),
    Row(f"WEBSOCKET /a/{{handle}}/tunnel?protocol={PROTOCOL_VERSION}", AGENT),
]
