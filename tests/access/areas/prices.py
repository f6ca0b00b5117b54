"""An address's price is for those who manage it, and a voucher for the account that bought it."""

from tests.access.areas.addresses import MANAGERS, members_agent
from tests.access.areas.credits import SPENDERS, hold
from tests.access.areas.credits import prepare as grant_credit
from tests.access.cast import AGENT, AWAY, MEMBERS
from tests.access.table import Row
from tests.support.accounts import ok

PRICE = "/api/addresses/{handle}/price"


async def prepare(world):
    """Whoever sets a price needs a verified merchant."""
    await grant_credit(world)
    for caller in ("admin key", "owner key"):
        merchant = await world.do(caller, "POST /v1/merchants", {"name": "Shop", "domain": "shop.example"})
        ok(await world.operator.post(f"/merchants/{merchant['id']}/verify"))


TABLE = [
    Row(f"GET {PRICE}", MANAGERS, MEMBERS & AWAY),
    Row(f"PUT {PRICE}", MANAGERS, MEMBERS & AWAY, {"priceUc": "5"}, members_agent),
    Row(f"DELETE {PRICE}", MANAGERS, MEMBERS & AWAY),
    Row("GET /v1/vouchers/{redemption_id}", AGENT, SPENDERS - AGENT, given=hold),
]
