"""Reports on money are their owner's, and the node's state is for its operator at a browser."""

from tests.access.cast import AWAY_MERCHANT_KEY, MEMBER, MERCHANT_KEY, OPERATOR, PEOPLE, READ_ONLY_KEY, SESSIONS
from tests.access.table import Row

READERS = MEMBER | READ_ONLY_KEY
OTHER_READERS = PEOPLE - READERS
TABLE = [
    Row("GET /v1/owner/agents/{agent_id}/spending", READERS, OTHER_READERS),
    Row("GET /v1/owner/agents/{agent_id}/holds", READERS, OTHER_READERS),
    Row("GET /v1/merchants/{merchant_id}/redemptions", READERS | MERCHANT_KEY, OTHER_READERS | AWAY_MERCHANT_KEY),
    Row("GET /api/node", OPERATOR & SESSIONS),
    Row("PUT /api/node/deliveries", OPERATOR & SESSIONS, body={"paused": False}),
    # Nothing is set aside on this node.
    Row("POST /api/node/set-aside/retry", OPERATOR & SESSIONS, body={"letter_id": 1}, status=404),
]
