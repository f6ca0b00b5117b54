"""A2A calls. An address's access decides who may start a task, and after that the task is its sender's alone."""

from tests.access.cast import ACTORS, ANONYMOUS, EVERYONE, HOME, MEMBER, READ_ONLY_KEY
from tests.access.table import Row
from tests.access.world import PRIVATE

SEND = {
    "message": {"messageId": "$unique", "role": "ROLE_USER", "parts": [{"text": "hello"}]},
    "configuration": {"returnImmediately": True},
}
CONTINUE = SEND | {"message": SEND["message"] | {"taskId": "$task_id"}}
TASK = "/a/{handle}/tasks/{task_id}"
CONFIGS = f"{TASK}/pushNotificationConfigs"


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


async def guarded(world):
    return {"handle": "sibling"}


async def members_task(world):
    task_id = await world.send("member key", "helper")
    config = {"id": "mine", "url": world.values["receiver"], "token": PRIVATE}
    await world.do("member key", f"POST /a/helper/tasks/{task_id}/pushNotificationConfigs", config)
    return {"task_id": task_id, "config_id": "mine"}


READERS = MEMBER | READ_ONLY_KEY
OTHERS = EVERYONE - READERS
TABLE = [
    Row("POST /a/{handle}/message:send", ACTORS | ANONYMOUS, body=SEND),
    Row("POST /a/{handle}/message:send", ACTORS & HOME, body=SEND, given=guarded),
    Row("POST /a/{handle}/message:send", MEMBER, (ACTORS | ANONYMOUS) - MEMBER, CONTINUE, members_task),
    Row("POST /a/{handle}/message:stream", ACTORS & HOME, body=SEND, given=guarded),
    Row("POST /a/{handle}/rpc", ACTORS & HOME, body=rpc("SendMessage", SEND), given=guarded),
    Row("POST /a/{handle}/rpc", READERS, OTHERS, rpc("GetTask", {"id": "$task_id"}), members_task),
    Row("POST /a/{handle}/rpc", MEMBER, OTHERS, rpc("tasks/cancel", {"id": "$task_id"}), members_task),
    Row("GET /a/{handle}/tasks", EVERYONE),
    Row(f"GET {TASK}", READERS, OTHERS, given=members_task),
    Row(f"GET {TASK}:subscribe", READERS, OTHERS, given=members_task),
    Row(f"POST {TASK}:subscribe", READERS, OTHERS, given=members_task),
    Row(f"POST {TASK}:cancel", MEMBER, OTHERS, given=members_task),
    Row(f"POST {CONFIGS}", MEMBER, OTHERS, {"url": "$receiver"}, members_task),
    Row(f"GET {CONFIGS}", READERS, OTHERS, given=members_task),
    Row(f"GET {CONFIGS}/{{config_id*}}", READERS, OTHERS, given=members_task),
    Row(f"DELETE {CONFIGS}/{{config_id*}}", MEMBER, OTHERS, given=members_task),
    Row("GET /a/{handle}/extendedAgentCard", EVERYONE - ANONYMOUS, given=guarded),
]
