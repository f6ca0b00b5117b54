"""The price of a task to an address."""

from posthouse.actors.access.addresses import managed
from posthouse.actors.access.rules import MEMBER
from posthouse.actors.identity.address_book import AddressBook
from posthouse.actors.merchants.offers import OfferTerms
from posthouse.actors.merchants.prices import Prices
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.codec import Shape
from posthouse.wire.credits.accounts import Id
from posthouse.wire.credits.merchants import AddressPrice
from posthouse.wire.credits.money import Uc, parse_uc
from posthouse.wire.credits.spending import DeadlineS, FollowUps
from posthouse.wire.identity import Principal

routes = Routes(API)


class NewPrice(Shape, forbid_unknown_fields=True):
    price_uc: Uc
    follow_ups: FollowUps | None = None
    deadline_s: DeadlineS | None = None
    merchant_id: Id | None = None


@routes.get("/api/addresses/{handle}/price", allow=MEMBER)
async def read_price(handle: str, caller: Principal, book: AddressBook, prices: Prices) -> AddressPrice:
    """The offer that prices the address, or null. Anyone else reads the price on its card."""
    return AddressPrice(prices.read(managed(book, caller, handle)))


@routes.put("/api/addresses/{handle}/price", allow=MEMBER)
async def set_price(handle: str, body: NewPrice, caller: Principal, book: AddressBook, prices: Prices) -> AddressPrice:
    """Publishes or changes the address's offer, under the caller's merchant. Open tasks keep their terms."""
    price_uc = parse_uc(body.price_uc, "priceUc")
    terms = OfferTerms(price_uc=price_uc, active=True, follow_ups=body.follow_ups, deadline_s=body.deadline_s)
    return AddressPrice(await prices.set(caller, managed(book, caller, handle), terms, body.merchant_id))


@routes.delete("/api/addresses/{handle}/price", allow=MEMBER)
async def remove_price(handle: str, caller: Principal, book: AddressBook, prices: Prices) -> None:
    """Makes new tasks free, whichever merchant priced them."""
    await prices.remove(caller, managed(book, caller, handle))
