"""An account is its owner's, not the workspace's. Caps and unfreezing need the owner in person."""

import io

from PIL import Image

from tests.access.cast import (
    AGENT,
    AGENTS,
    AWAY_MERCHANT_KEY,
    CATALOG_KEY,
    EVERYONE,
    MEMBER,
    MERCHANT_KEY,
    MERCHANT_KEYS,
    PEOPLE,
    PERSONAL_WRITERS,
    READ_ONLY_KEY,
    SESSIONS,
)
from tests.access.table import Row
from tests.support.accounts import ok

ACCOUNT = "/v1/owner/agents/{agent_id}"
PURCHASE = {"offerId": "$offer_id", "maxAmountUc": "1"}
Image.new("RGB", (1, 1)).save(PICTURE := io.BytesIO(), "PNG")


async def prepare(world):
    for holder in (*world.people.values(), *world.agents.values()):
        ok(await world.operator.post("/credits/grant", json={"handle": holder.handle, "amountUc": "1000"}))


async def upload(world):
    path = ACCOUNT.format(**world.values) + "/avatar/upload"
    upload_id = (await world.do("member key", f"POST {path}"))["uploadId"]
    await world.do("member key", f"PUT {path}/{upload_id}", content=PICTURE.getvalue())
    return {"upload_id": upload_id}


async def hold(world):
    bought = await world.do("helper token", "POST /v1/vouchers", PURCHASE | {"offerId": world.values["offer_id"]})
    return {"redemption_id": bought["redemptionId"], "voucher": bought["voucher"]}


async def capture(world):
    values = await hold(world)
    await world.do("merchant key", f"POST /v1/redemptions/{values['redemption_id']}/capture", {})
    return values


HOLDERS, SPENDERS = PEOPLE | AGENTS, PERSONAL_WRITERS | AGENTS
READERS, OTHER_WRITERS = MEMBER | READ_ONLY_KEY, PERSONAL_WRITERS - MEMBER
SELLERS, OTHER_SELLERS = MEMBER | MERCHANT_KEY, OTHER_WRITERS | AWAY_MERCHANT_KEY
BUYER = {"offerId": "$offer_id", "agentIdentity": {"issuer": "$node", "subject": "$agent_id"}}
TABLE = [
    Row("GET /v1/me", HOLDERS),
    Row("GET /v1/balance", HOLDERS),
    Row("GET /v1/history", HOLDERS),
    Row("POST /v1/agents/register", SPENDERS, body={}),
    Row("POST /v1/quotes", SPENDERS, body={"offerId": "$offer_id"}),
    Row("POST /v1/vouchers", SPENDERS, body=PURCHASE),
    Row("GET /v1/catalog", HOLDERS | MERCHANT_KEYS),
    Row("GET /v1/merchants/catalog", HOLDERS | MERCHANT_KEYS),
    Row("GET /v1/offers/{offer_id}", HOLDERS | MERCHANT_KEY | CATALOG_KEY, AWAY_MERCHANT_KEY),
    Row(
        "GET /v1/redemptions/{redemption_id}",
        READERS | MERCHANT_KEY | AGENT,
        HOLDERS - READERS - AGENT | AWAY_MERCHANT_KEY,
        given=hold,
    ),
    Row("POST /v1/redemptions/{redemption_id}/capture", SELLERS, OTHER_SELLERS, {}, hold),
    Row("POST /v1/redemptions/{redemption_id}/release", SELLERS, OTHER_SELLERS, {}, hold),
    Row("POST /v1/redemptions/{redemption_id}/refund", SELLERS, OTHER_SELLERS, {}, capture),
    Row("POST /v1/vouchers/introspect", PEOPLE | MERCHANT_KEYS - CATALOG_KEY, body={"voucher": "$voucher"}, given=hold),
    Row("POST /v1/access/merchant-check", READERS | MERCHANT_KEY, PEOPLE - READERS | AWAY_MERCHANT_KEY, BUYER),
    Row("GET /v1/owner/overview", PEOPLE),
    Row(f"GET {ACCOUNT}/history", READERS, PEOPLE - READERS),
    Row(f"GET {ACCOUNT}/policy-changes", READERS, PEOPLE - READERS),
    Row(f"PATCH {ACCOUNT}/caps", MEMBER & SESSIONS, SESSIONS - MEMBER, {"dailyUc": "500"}),
    Row(f"POST {ACCOUNT}/freeze", MEMBER, OTHER_WRITERS, {"frozen": True}),
    Row(f"POST {ACCOUNT}/freeze", MEMBER & SESSIONS, OTHER_WRITERS, {"frozen": False}),
    Row(f"PATCH {ACCOUNT}/profile", MEMBER, OTHER_WRITERS, {"displayName": "Helper"}),
    Row(f"POST {ACCOUNT}/avatar/upload", MEMBER, OTHER_WRITERS),
    Row(f"PUT {ACCOUNT}/avatar/upload/{{upload_id}}", MEMBER, OTHER_WRITERS, PICTURE.getvalue(), upload),
    Row(f"POST {ACCOUNT}/avatar/finalize", MEMBER, OTHER_WRITERS, {"uploadId": "$upload_id"}, upload),
    Row("GET /v1/agents/{agent_id}/avatar", EVERYONE),
]
