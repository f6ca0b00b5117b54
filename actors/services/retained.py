"""A service call as an operation that is retained with a top-up."""

from msgspec import Raw

from posthouse.actors.access.credits import CreditAccess
from posthouse.actors.idempotency import Attempt
from posthouse.actors.payments.retained import Retainable
from posthouse.actors.services.catalog import ServiceShelf
from posthouse.actors.services.operations import Buyer, ServiceCalls
from posthouse.wire.codec import decode
from posthouse.wire.identity import Principal
from posthouse.wire.services import NewCall


class RetainedService(Retainable):
    operation = "service"

    def __init__(self, shelf: ServiceShelf, calls: ServiceCalls, access: CreditAccess) -> None:
        self._shelf, self._calls, self._access = shelf, calls, access

    def check(self, request: Raw) -> None:
        self._shelf.check(decode(request, NewCall))

    async def run(self, caller: Principal, attempt: Attempt, request: Raw) -> object:
        buyer = Buyer(caller, self._access.own_account(caller))
        return await self._calls.execute(buyer, attempt, decode(request, NewCall))
