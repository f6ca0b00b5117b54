"""Only a person pays. An account and its owner see its top-ups. Payments are off here, so the allowed get 503."""

from posthouse.actors.idempotency import Idempotency
from posthouse.actors.ledger.payments.requests import RequestTopUp
from posthouse.wire.identity.principals import ANONYMOUS
from posthouse.wire.ids import new_id
from tests.access.areas.credits import HOLDERS, READERS, SPENDERS
from tests.access.cast import AGENT, EVERYONE, MEMBER, SESSIONS
from tests.access.table import Row
from tests.access.world import PRIVATE

TOP_UP = "/v1/payments/topups/{top_up_id}"


async def request(world):
    attempt = world.node.wiring.get(Idempotency).attempt(ANONYMOUS, None)
    message = RequestTopUp(attempt, new_id("top"), 50, PRIVATE, None, None)
    return {"top_up_id": await world.node.system.ask(world.values["agent_id"], message)}


TABLE = [
    Row("GET /health", EVERYONE),
    Row("GET /v1/integrations", EVERYONE),
    Row("GET /v1/payments/status", HOLDERS, given=request),
    Row("POST /v1/payments/checkout", SESSIONS, body={"amountCents": 50}, status=503),
    Row("POST /v1/payments/topups", SPENDERS, body={"amountCents": 50}, status=503),
    Row(f"GET {TOP_UP}", READERS | AGENT, HOLDERS - READERS - AGENT, given=request),
    Row(f"DELETE {TOP_UP}", MEMBER | AGENT, SPENDERS - MEMBER - AGENT, given=request),
    Row("POST /v1/payments/stripe/webhook", EVERYONE, body=b"{}", status=503),
    Row("POST /v1/payments/link/connect", SESSIONS, body={}, status=503),
    Row("DELETE /v1/payments/link/connect", SESSIONS),
    Row("GET /v1/payments/link/callback", SESSIONS, status=503),
    Row("POST /v1/payments/link/callback", SESSIONS, body={"code": "c", "state": "s"}, status=503),
]
