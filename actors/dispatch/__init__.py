"""Getting tasks to agents: tunnels, endpoints, pulling and wakes."""

from posthouse.actors.dispatch.access import operated, own_address
from posthouse.actors.dispatch.dispatcher import Deadlines
from posthouse.actors.dispatch.endpoints import EndpointChanges
from posthouse.actors.dispatch.hops import Hops
from posthouse.actors.dispatch.observers import PresenceObserver
from posthouse.actors.dispatch.presence import OnlineAddresses
from posthouse.actors.dispatch.pulling import PullQueue
from posthouse.actors.dispatch.registry import PublicAddress, Registry, RegistryEntry, RegistryPage, RegistryQuery
from posthouse.actors.dispatch.sessions import WorkerSession, WorkerSessions
from posthouse.actors.dispatch.wake_courier import WakeCourier
from posthouse.actors.dispatch.waker import GetWake, RemoveWake, SaveWake, TryWake, WakeTriggers, endpoint_id

__all__ = [
    "Deadlines",
    "EndpointChanges",
    "GetWake",
    "Hops",
    "OnlineAddresses",
    "PresenceObserver",
    "PublicAddress",
    "PullQueue",
    "Registry",
    "RegistryEntry",
    "RegistryPage",
    "RegistryQuery",
    "RemoveWake",
    "SaveWake",
    "TryWake",
    "WakeCourier",
    "WakeTriggers",
    "WorkerSession",
    "WorkerSessions",
    "endpoint_id",
    "operated",
    "own_address",
]
