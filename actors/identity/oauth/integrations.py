"""Whether Clerk and AgentID are on."""

from collections.abc import Iterable

from posthouse.providers.agentid import AgentId
from posthouse.providers.clerk import Clerk
from posthouse.wire.operator.integrations import Integration, IntegrationSource, integration


class IdentityIntegrations(IntegrationSource):
    def __init__(self, clerk: Clerk, agentid: AgentId) -> None:
        self._clerk, self._agentid = clerk, agentid

    def report(self) -> Iterable[Integration]:
        yield integration("clerk", "Clerk", self._clerk.require)
        yield integration("agentid", "AgentID", self._agentid.require)
