"""Metered services: hold, call the provider, then capture or release."""

from posthouse.actors.services.access import SERVICE_READER, SERVICE_RUNNER, SERVICE_USER, ServiceAccess
from posthouse.actors.services.catalog import AvailableServices, ServiceIntegrations
from posthouse.actors.services.connectors import Connectors, SetConnector
from posthouse.actors.services.operations import Buyer, ServiceCalls
from posthouse.actors.services.retained import RetainedService

__all__ = [
    "SERVICE_READER",
    "SERVICE_RUNNER",
    "SERVICE_USER",
    "AvailableServices",
    "Buyer",
    "Connectors",
    "RetainedService",
    "ServiceAccess",
    "ServiceCalls",
    "ServiceIntegrations",
    "SetConnector",
]
