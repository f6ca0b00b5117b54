"""Whoever may spend may call a service. Connectors, and calls from another account, need the owner in person."""

from posthouse.providers.services.agentmail import AgentMailSettings
from tests.access.cast import AGENT, AGENTS, MEMBER, PEOPLE, PERSONAL_WRITERS, READ_ONLY_KEY, SESSIONS
from tests.access.table import Row
from tests.support.services import MAIL_KEY, AgentMail

CONNECTOR = "/v1/services/connectors/agentmail"
FREE = {"service": "agentmail", "action": "list_inboxes"}


async def prepare(world):
    world.node._settings[AgentMailSettings] = AgentMail(world.node.nursery).settings()
    await world.node.restart()


async def call(world):
    return {"call_id": (await world.do("helper token", "POST /v1/services/execute", FREE))["id"]}


HOLDERS, READERS = PEOPLE | AGENTS, MEMBER | READ_ONLY_KEY | AGENT
TABLE = [
    Row("GET /v1/services/catalog", HOLDERS),
    Row(f"PUT {CONNECTOR}", SESSIONS, body={"apiKey": MAIL_KEY}),
    Row(f"GET {CONNECTOR}", PEOPLE),
    Row("POST /v1/services/execute", PERSONAL_WRITERS | AGENTS, body=FREE),
    Row("POST /v1/owner/run", MEMBER & SESSIONS, SESSIONS - MEMBER, FREE | {"agentId": "$agent_id"}),
    Row("GET /v1/services/calls/{call_id}", READERS, HOLDERS - READERS, given=call),
    Row(f"DELETE {CONNECTOR}", SESSIONS),
]
