"""Keys and tokens call added services, and never a browser. The operator manages them. A person raises a budget."""

from tests.access.cast import (
    ADMINS,
    AGENTS,
    HOME,
    MEMBER,
    MEMBERS,
    OPERATOR,
    PEOPLE,
    SESSIONS,
)
from tests.access.table import Row
from tests.support.local_server import LocalServer

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
SPARE = {"name": "spare", "format": "openai", "url": "https://api.example.com"}


async def prepare(world):
    service = {"name": "web", "format": "http", "url": LocalServer(world.node.nursery).url}
    prices = [f"{method} /free=0" for method in METHODS]
    (await world.node.operator().post("/services", json=service | {"prices": prices})).raise_for_status()


async def web(world):
    return {"name": "web", "path": "free"}


async def spare(world):
    (await world.node.operator().post("/services", json=SPARE)).raise_for_status()
    return {"name": "spare"}


async def budgeted(world):
    sent = await world.do("member key", "POST /api/send", {"to": "helper", "text": world.unique(), "budgetUc": "5"})
    return dict.fromkeys(("run_id", "task_id"), sent["result"]["task"]["id"])


RAISERS = (MEMBER | ADMINS) & HOME & SESSIONS
TABLE = [
    *(Row(f"{method} /s/{{name}}/{{path*}}", (MEMBERS - SESSIONS) | AGENTS, given=web) for method in METHODS),
    Row("GET /api/services", PEOPLE | AGENTS),
    Row("GET /api/services/{name}", PEOPLE | AGENTS, given=web),
    Row("GET /api/node/services", OPERATOR & SESSIONS),
    Row("POST /api/node/services", OPERATOR & SESSIONS, body=SPARE),
    Row("DELETE /api/node/services/{name}", OPERATOR & SESSIONS, given=spare),
    Row("GET /v1/owner/model-spending", PEOPLE),
    Row("GET /api/runs/{run_id}/budgets", PEOPLE & HOME, PEOPLE - HOME, given=budgeted),
    Row("PUT /api/tasks/{task_id}/budget", RAISERS, SESSIONS - HOME, {"budgetUc": "9"}, budgeted),
]
