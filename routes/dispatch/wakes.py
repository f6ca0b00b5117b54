"""An address's wake webhook, for its agent and for whoever manages it."""

from posthouse.actors.delivery import Deliveries
from posthouse.actors.dispatch import GetWake, RemoveWake, SaveWake, TryWake, endpoint_id, operated
from posthouse.actors.identity import AddressBook
from posthouse.actors.tasks import MEMBER_OR_AGENT
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.routes.notifications.webhooks import QueuedDelivery
from posthouse.runtime.preconditions import rechecked
from posthouse.runtime.system import ActorSystem
from posthouse.wire.codec import Shape
from posthouse.wire.delivery import DeliveryPage, PageQuery
from posthouse.wire.dispatch.wakes import NewWake, WakeView
from posthouse.wire.identity.principals import Principal

routes = Routes(API, tag="hosted.wakes")

_WAKE = "/a/{handle}/owner/wake"


class PresentWake(Shape):
    wake: WakeView | None


class SavedWake(PresentWake):
    secret: str | None


@routes.get(_WAKE, allow=MEMBER_OR_AGENT)
async def read_wake(handle: str, caller: Principal, book: AddressBook, system: ActorSystem) -> PresentWake:
    """The address's wake webhook, without its secrets."""
    return PresentWake(await system.ask(operated(book, caller, handle).id, GetWake()))


@routes.put(_WAKE, allow=MEMBER_OR_AGENT)
async def set_wake(handle: str, body: NewWake, caller: Principal, book: AddressBook, system: ActorSystem) -> SavedWake:
    """Sets and enables the wake webhook. Its signing secret is shown only when it is new."""
    address_id = rechecked(operated, book, caller, handle).id
    secret = await system.ask(address_id, SaveWake(body))
    return SavedWake(await system.ask(address_id, GetWake()), secret)


@routes.delete(_WAKE, allow=MEMBER_OR_AGENT)
async def remove_wake(handle: str, caller: Principal, book: AddressBook, system: ActorSystem) -> None:
    """Removes the wake webhook and its deliveries."""
    await system.ask(rechecked(operated, book, caller, handle).id, RemoveWake())


@routes.post(_WAKE + "/test", allow=MEMBER_OR_AGENT, status=202)
async def try_wake(handle: str, caller: Principal, book: AddressBook, system: ActorSystem) -> QueuedDelivery:
    """Sends a wake of the kind `test` at once, and once. The list of deliveries shows how it went."""
    return QueuedDelivery(await system.ask(rechecked(operated, book, caller, handle).id, TryWake()))


@routes.get(_WAKE + "/deliveries", allow=MEMBER_OR_AGENT)
async def list_wakes(
    handle: str, query: PageQuery, caller: Principal, book: AddressBook, deliveries: Deliveries
) -> DeliveryPage:
    """Newest first, each with a receipt for every attempt."""
    return await deliveries.page(endpoint_id(operated(book, caller, handle).id), query)
