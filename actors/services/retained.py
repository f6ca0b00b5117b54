"""A service call as an operation that is retained with a top-up."""

from msgspec import Raw

from posthouse.actors.idempotency import RequestAttempt
from posthouse.actors.ledger import CreditAccess, Retainable
from posthouse.actors.services.catalog import AvailableServices
from posthouse.actors.services.operations import Buyer, ServiceCalls
from posthouse.wire.codec import decode
from posthouse.wire.identity.principals import Principal
from posthouse.wire.services import NewCall


class RetainedService(Retainable):
    operation = "service"

    def __init__(self, catalog: AvailableServices, calls: ServiceCalls, access: CreditAccess) -> None:
        self._catalog, self._calls, self._access = catalog, calls, access

    def check(self, request: Raw) -> None:
        self._catalog.check(decode(request, NewCall))

    async def run(self, caller: Principal, attempt: RequestAttempt, request: Raw, within_task: str) -> object:
        buyer = Buyer(caller, self._access.own_account(caller), within_task)
        return await self._calls.execute(buyer, attempt, decode(request, NewCall))
