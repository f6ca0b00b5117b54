"""A workspace's webhooks are its admins'."""

from tests.access.cast import ADMINS, AWAY, HOME
from tests.access.table import Row
from tests.support.node import eventually


async def webhook(world):
    created = await world.do("admin key", "POST /api/webhooks", {"url": world.values["receiver"]})
    return {"webhook_id": created["webhook"]["id"]}


async def delivery(world):
    values = await webhook(world)
    path = f"/api/webhooks/{values['webhook_id']}"
    delivery_id = (await world.do("admin key", f"POST {path}/test"))["id"]

    async def is_listed():
        return (await world.do("admin key", f"GET {path}/deliveries"))["deliveries"]

    await eventually(is_listed)
    return values | {"delivery_id": delivery_id}


OURS, THEIRS = ADMINS & HOME, ADMINS & AWAY
TABLE = [
    Row("GET /api/webhooks", ADMINS, given=webhook),
    Row("PUT /api/webhooks/{webhook_id}", OURS, THEIRS, {"description": "changed"}, webhook),
    Row("DELETE /api/webhooks/{webhook_id}", OURS, THEIRS, given=webhook),
    Row("POST /api/webhooks/{webhook_id}/test", OURS, THEIRS, given=webhook),
    Row("GET /api/webhooks/{webhook_id}/deliveries", OURS, THEIRS, given=delivery),
    Row("POST /api/webhooks/{webhook_id}/deliveries/{delivery_id}/retry", OURS, THEIRS, given=delivery),
    Row("POST /api/webhooks", ADMINS, body={"url": "$bare_receiver"}),
]


async def prepare(world):
    world.values["bare_receiver"] = world.receiver.url
