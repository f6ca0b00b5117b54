"""Metered services, and their owners' connectors."""

import inspect
from decimal import Decimal
from functools import cache
from typing import Annotated

from msgspec import Meta
from quart import Request, Response

from posthouse.actors.identity import IN_PERSON, PERSON
from posthouse.actors.ledger import CreditAccess
from posthouse.actors.services import (
    SERVICE_READER,
    SERVICE_RUNNER,
    SERVICE_USER,
    AvailableServices,
    Buyer,
    Connectors,
    ServiceAccess,
    ServiceCalls,
    SetConnector,
)
from posthouse.providers.services.service import Service
from posthouse.routes.http.app import import_all
from posthouse.routes.http.attempts import STRICT_KEY, Attempts
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import json_response
from posthouse.routes.http.openapi import object_schema
from posthouse.routes.http.preferences import preferred_wait_s
from posthouse.routes.ledger.envelope import V1
from posthouse.runtime.system import ActorSystem
from posthouse.wire.a2a.metadata import TASK_HEADER
from posthouse.wire.codec import Shape, encode
from posthouse.wire.errors import NotConfigured
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.payments import UC_PER_CENT
from posthouse.wire.services import (
    ActionView,
    CallStatus,
    CallView,
    ConnectorView,
    NewCall,
    OwnersCall,
    ServiceCatalog,
    ServiceView,
)

routes = Routes(V1, tag="credits.services")

_schema_of = cache(object_schema)


@routes.get("/v1/services/catalog", allow=SERVICE_READER)
async def list_services(
    caller: Principal, access: CreditAccess, catalog: AvailableServices, connectors: Connectors
) -> ServiceCatalog:
    """Every service with its actions and prices, and whether the caller's account can use it."""
    owner_id = access.own_account(caller).owner_id
    return ServiceCatalog([_view(service, owner_id, catalog, connectors) for service in catalog.services.values()])


def _view(service: Service, owner_id: str, catalog: AvailableServices, connectors: Connectors) -> ServiceView:
    try:
        service.require()
        connectors.api_key(owner_id, service)
        obstacle = ""
    except NotConfigured as refusal:
        obstacle = str(refusal)
    actions = []
    for name, action in service.actions.items():
        price_uc = catalog.price_uc(service, name)
        price_usd = f"{Decimal(price_uc) / (100 * UC_PER_CENT):f}"
        actions.append(ActionView(name, action.description, str(price_uc), price_usd, _schema_of(action.takes)))
    connector = connectors.view(owner_id, service) if service.has_connector else None
    description = inspect.getdoc(service) or ""
    return ServiceView(service.id, service.name, description, not obstacle, obstacle, connector, actions)


@routes.post("/v1/services/execute", allow=SERVICE_USER, reply=CallView)
async def execute_service(
    body: NewCall, request: Request, caller: Principal, access: CreditAccess, attempts: Attempts, calls: ServiceCalls
) -> Response:
    """Holds an action's price, calls the provider, and charges only for a success.

    202 means that the outcome is not yet known: repeat the request with the same key, or read the call.
    """
    within_task = request.headers.get(TASK_HEADER, "").strip()
    buyer = Buyer(caller, access.own_account(caller), within_task, wait_s=preferred_wait_s(request.headers))
    return _reply(await calls.execute(buyer, attempts.of(request, caller, body, STRICT_KEY), body))


@routes.post("/v1/owner/run", allow=SERVICE_RUNNER, reply=CallView)
async def run_service_as_owner(
    body: OwnersCall,
    request: Request,
    caller: Principal,
    access: ServiceAccess,
    attempts: Attempts,
    calls: ServiceCalls,
) -> Response:
    """As /v1/services/execute, from an account that the caller owns. It needs no further approval, but caps apply."""
    within_task = request.headers.get(TASK_HEADER, "").strip()
    buyer = Buyer(caller, access.account(caller, body.agent_id), within_task, IN_PERSON.admits(caller))
    return _reply(await calls.execute(buyer, attempts.of(request, caller, body, STRICT_KEY), body))


def _reply(call: CallView) -> Response:
    return json_response(encode(call), 202 if call.status is CallStatus.PENDING else 200)


@routes.get("/v1/services/calls/{call_id}", allow=SERVICE_READER)
async def read_service_call(call_id: str, caller: Principal, access: ServiceAccess, calls: ServiceCalls) -> CallView:
    """A call with its result or error, for its account or that account's owner."""
    return calls.view(access.call(caller, call_id))


class NewConnector(Shape):
    api_key: Annotated[str, Meta(pattern=r"^\s*[!-~]+\s*$", max_length=1000)]


def _add_connector_routes(service_id: str) -> None:
    path = f"/v1/services/connectors/{service_id}"

    @routes.get(path, allow=PERSON)
    async def read_connector(caller: Principal, catalog: AvailableServices, connectors: Connectors) -> ConnectorView:
        """Whether the caller has set a key for this service. The key itself is never shown."""
        assert caller.person_id is not None
        return connectors.view(caller.person_id, catalog.services[service_id])

    @routes.put(path, allow=IN_PERSON)
    async def set_connector(
        body: NewConnector,
        request: Request,
        caller: Principal,
        attempts: Attempts,
        catalog: AvailableServices,
        system: ActorSystem,
    ) -> ConnectorView:
        """Tries the caller's API key at the provider, and keeps it encrypted for all the accounts that they own."""
        assert caller.person_id is not None
        service, api_key = catalog.services[service_id], body.api_key.strip()
        service.require()
        attempt = attempts.of(request, caller, api_key, STRICT_KEY)
        await service.check_key(api_key)
        return await system.ask(caller.person_id, SetConnector(attempt, service_id, api_key))

    @routes.delete(path, allow=IN_PERSON)
    async def remove_connector(request: Request, caller: Principal, attempts: Attempts, system: ActorSystem) -> None:
        """Forgets the key. What was made with it stays at the provider."""
        assert caller.person_id is not None
        await system.ask(
            caller.person_id, SetConnector(attempts.of(request, caller, None, STRICT_KEY), service_id, None)
        )


import_all("posthouse.providers.services")
for _service in Service.__subclasses__():
    if _service.has_connector:
        _add_connector_routes(_service.id)
