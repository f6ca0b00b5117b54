"""Finding the added services, and managing them from the Node page."""

from posthouse.actors.identity import OPERATOR_SESSION
from posthouse.actors.services import GATEWAY_REGISTRY, SERVICE_READER, AddedServices, AddService, RemoveService
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.wire.gateway import (
    GatewayCatalog,
    GatewayEntry,
    GatewayServiceList,
    GatewayServiceView,
    NewGatewayService,
)

routes = Routes(API, tag="api.gateway")


@routes.get("/api/services", allow=SERVICE_READER)
async def list_added_services(services: AddedServices) -> GatewayCatalog:
    """The models and APIs that the operator has added, each with its format and the base URL for its client."""
    return services.catalog()


@routes.get("/api/services/{name}", allow=SERVICE_READER)
async def read_added_service(name: str, services: AddedServices) -> GatewayEntry:
    """One added service's format, and the base URL for its client."""
    return services.entry(services.find(name).row)


@routes.get("/api/node/services", allow=OPERATOR_SESSION)
async def list_node_services(services: AddedServices) -> GatewayServiceList:
    """The added services with their providers' URLs. A key is never shown."""
    return services.for_operator()


@routes.post("/api/node/services", allow=OPERATOR_SESSION, status=201)
async def add_node_service(body: NewGatewayService, system: ActorSystem) -> GatewayServiceView:
    """Adds a service, or replaces the one of that name."""
    return await system.ask(GATEWAY_REGISTRY, AddService(body))


@routes.delete("/api/node/services/{name}", allow=OPERATOR_SESSION)
async def remove_node_service(name: str, system: ActorSystem) -> None:
    """Forgets a service and its key. Calls that are under way go on."""
    await system.ask(GATEWAY_REGISTRY, RemoveService(name))
