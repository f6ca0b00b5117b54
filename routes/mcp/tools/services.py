"""Metered services."""

from typing import Annotated

from msgspec import Meta

from posthouse.routes import services
from posthouse.routes.gateway.services import list_added_services
from posthouse.routes.gateway.spending import ModelSpending, read_model_spending
from posthouse.routes.mcp.operations import InternalClient
from posthouse.routes.mcp.toolbox import READS, SPENDS, Arguments, Key, NoArguments, WithinTask, tool
from posthouse.wire.codec import decode
from posthouse.wire.gateway import GatewayCatalog
from posthouse.wire.services import CallView, NewCall, ServiceCatalog


@tool(over=services.list_services, hints=READS, trusted=True)
async def list_services(arguments: NoArguments, client: InternalClient) -> ServiceCatalog:
    """Lists the node's own metered services, such as GitHub and email, with each action's price and input."""
    return await client.call(services.list_services)


class ServiceRequest(NewCall, kw_only=True, forbid_unknown_fields=True):
    idempotency_key: Key
    within_task: WithinTask = ""


@tool(over=services.execute_service, hints=SPENDS)
async def run_service(arguments: ServiceRequest, client: InternalClient) -> CallView:
    """Runs an action from list_services. Your account pays only if it succeeds.

    While `status` is `pending` the node is finding out what happened: ask again with the same key, never a new one.
    """
    key, within_task = arguments.idempotency_key, arguments.within_task
    response = await client.call(services.execute_service, arguments, key=key, within_task=within_task)
    return decode(await response.get_data(as_text=False), CallView)


@tool(over=list_added_services, hints=READS, trusted=True)
async def list_model_services(arguments: NoArguments, client: InternalClient) -> GatewayCatalog:
    """Lists the model providers and APIs that you can call through the node, under your run's budget.

    Point the provider's own client at `baseUrl`, with your credential for this node as its key.
    """
    return await client.call(list_added_services)


class SpendingDays(Arguments):
    days: Annotated[int, Meta(ge=1, le=366)] = 30


@tool(over=read_model_spending, hints=READS)
async def get_model_spending(arguments: SpendingDays, client: InternalClient) -> ModelSpending:
    """Gives what your accounts have spent on models and APIs, by day, agent and model."""
    spending = await client.call(read_model_spending, arguments)
    assert isinstance(spending, ModelSpending)
    return spending
