"""Adding models and APIs, and refunding their calls."""

from typing import Annotated

from msgspec import Meta

from posthouse.actors.identity import OPERATOR_SOCKET
from posthouse.actors.services import GATEWAY_REGISTRY, AddedServices, AddService, GatewayRecords, RemoveService
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.wire.codec import Shape
from posthouse.wire.gateway import (
    GatewayCallList,
    GatewayCallView,
    GatewayServiceList,
    GatewayServiceView,
    NewGatewayService,
)

routes = Routes(API, tag="operator.services")


@routes.get("/services", allow=OPERATOR_SOCKET)
async def list_services(services: AddedServices) -> GatewayServiceList:
    return services.for_operator()


@routes.post("/services", allow=OPERATOR_SOCKET)
async def add_service(body: NewGatewayService, system: ActorSystem) -> GatewayServiceView:
    return await system.ask(GATEWAY_REGISTRY, AddService(body))


@routes.post("/services/removals", allow=OPERATOR_SOCKET, status=204)
async def remove_service(body: RemoveService, system: ActorSystem) -> None:
    await system.ask(GATEWAY_REGISTRY, body)


class WhichCalls(Shape):
    estimated: bool = False
    limit: Annotated[int, Meta(ge=1, le=10_000)] = 50


@routes.get("/service-calls", allow=OPERATOR_SOCKET)
async def list_calls(query: WhichCalls, records: GatewayRecords) -> GatewayCallList:
    return await records.latest(query.estimated, query.limit)


@routes.post("/service-calls/{call_id}/refund", allow=OPERATOR_SOCKET)
async def refund_call(call_id: str, records: GatewayRecords) -> GatewayCallView:
    return await records.refund(call_id)
