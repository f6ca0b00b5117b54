"""A model is at the other end of /mcp, so it takes keys and tokens, and never a browser's session."""

from tests.access.cast import AGENTS, EVERYONE, PEOPLE, SESSIONS
from tests.access.table import Row

TABLE = [
    Row("POST /mcp", PEOPLE - SESSIONS | AGENTS, body={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    Row("GET /mcp", EVERYONE),
    Row("DELETE /mcp", EVERYONE),
]
