"""Offers: the catalog that buyers read, and what each merchant publishes."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from msgspec import Meta
from quart import Request

from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger import (
    SELLER_READING,
    SELLER_WRITING,
    SHOPPER,
    Catalog,
    CreditAccess,
    OfferTerms,
    PublishOffer,
    ReviseOffer,
    WithdrawOffer,
    check_scope,
    offer_view,
)
from posthouse.routes.http.attempts import STRICT_KEY, Attempts
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.runtime.preconditions import rechecked
from posthouse.runtime.system import ActorSystem
from posthouse.storage.ledger import merchants
from posthouse.storage.ledger.merchants import Offer
from posthouse.storage.reader import Db, Reader
from posthouse.wire.codec import Shape
from posthouse.wire.delivery import PageQuery
from posthouse.wire.errors import NotFound
from posthouse.wire.identity.principals import Audience, Principal
from posthouse.wire.ledger.accounts import Id
from posthouse.wire.ledger.merchants import MerchantScope, OfferView
from posthouse.wire.ledger.money import Uc, parse_optional_uc
from posthouse.wire.ledger.spending import DeadlineS, FollowUps
from posthouse.wire.paging import cut_page

routes = Routes(V1, tag="credits.offers")

Name = Annotated[str, Meta(max_length=200)]
Description = Annotated[str, Meta(max_length=4000)]
Seller = TypeVar("Seller")


class OfferPage(Shape):
    offers: list[OfferView]
    next_cursor: str | None


class OfferPages:
    def __init__(self, db: Reader, catalog: Catalog, book: AddressBook) -> None:
        self._db, self._catalog, self._book = db, catalog, book

    async def of(
        self, read: Callable[[Db, Seller, str, int], list[Offer]], seller: Seller, query: PageQuery
    ) -> OfferPage:
        rows = await self._db.run(read, seller, query.cursor, query.limit + 1)
        page, cursor = cut_page(rows, query.limit, lambda row: row.id)
        views = [self.view(offer) for offer in page]
        return OfferPage(views, cursor)

    def view(self, offer: Offer) -> OfferView:
        return offer_view(offer, self._catalog.merchant(offer.merchant_id), self._book)


class CatalogQuery(PageQuery):
    merchant_id: Id | None = None


@routes.get("/v1/catalog", allow=SHOPPER.also(Audience.TASK))
@routes.get("/v1/merchants/catalog", allow=SHOPPER.also(Audience.TASK))
async def read_catalog(query: CatalogQuery, caller: Principal, pages: OfferPages) -> OfferPage:
    """The active offers of verified merchants. A merchant key sees only its own."""
    check_scope(caller, MerchantScope.CATALOG)
    return await pages.of(merchants.on_sale, caller.merchant_id or query.merchant_id, query)


@routes.get("/v1/offers/{offer_id}", allow=SHOPPER.also(Audience.TASK))
async def read_offer(offer_id: str, caller: Principal, catalog: Catalog, pages: OfferPages) -> OfferView:
    """One offer of the catalog."""
    check_scope(caller, MerchantScope.CATALOG)
    offer = catalog.on_sale(offer_id)
    if caller.merchant_id not in (None, offer.merchant_id):
        raise NotFound("no such offer is on sale")
    return pages.view(offer)


@routes.get("/v1/merchants/{merchant_id}/offers", allow=SELLER_READING)
async def list_offers(
    merchant_id: str, query: PageQuery, caller: Principal, access: CreditAccess, pages: OfferPages
) -> OfferPage:
    """The merchant's offers, on sale or not."""
    return await pages.of(merchants.offers_of, access.merchant(caller, merchant_id, MerchantScope.OFFERS).id, query)


class NewOffer(Shape, forbid_unknown_fields=True):
    name: Name
    price_uc: Uc
    description: Description = ""
    active: bool = True
    address: (
        Annotated[str, Meta(max_length=200, description="The handle of an agent whose tasks it prices.")] | None
    ) = None
    follow_ups: FollowUps | None = None
    deadline_s: DeadlineS | None = None


@routes.post("/v1/merchants/{merchant_id}/offers", allow=SELLER_WRITING, status=201)
async def publish_offer(
    merchant_id: str,
    body: NewOffer,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> OfferView:
    """Publishes an offer. It is on sale once the merchant is verified."""
    rechecked(access.merchant, caller, merchant_id, MerchantScope.OFFERS)
    attempt = attempts.of(request, caller, body, STRICT_KEY)
    return await system.ask(merchant_id, PublishOffer(attempt, _terms(body), body.address))


class OfferPatch(Shape, forbid_unknown_fields=True):
    name: Name | None = None
    price_uc: Uc | None = None
    description: Description | None = None
    active: bool | None = None
    follow_ups: FollowUps | None = None
    deadline_s: DeadlineS | None = None


def _terms(body: NewOffer | OfferPatch) -> OfferTerms:
    price_uc = parse_optional_uc(body.price_uc, "priceUc")
    return OfferTerms(body.name, body.description, price_uc, body.active, body.follow_ups, body.deadline_s)


@routes.patch("/v1/merchants/{merchant_id}/offers/{offer_id}", allow=SELLER_WRITING)
async def revise_offer(
    merchant_id: str,
    offer_id: str,
    body: OfferPatch,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> OfferView:
    """Changes an offer. Quotes, vouchers and tasks keep the price that they were given."""
    rechecked(access.merchant, caller, merchant_id, MerchantScope.OFFERS)
    attempt = attempts.of(request, caller, body, STRICT_KEY)
    return await system.ask(merchant_id, ReviseOffer(attempt, offer_id, _terms(body)))


@routes.delete("/v1/merchants/{merchant_id}/offers/{offer_id}", allow=SELLER_WRITING)
async def withdraw_offer(
    merchant_id: str,
    offer_id: str,
    request: Request,
    caller: Principal,
    access: CreditAccess,
    attempts: Attempts,
    system: ActorSystem,
) -> None:
    """Ends an offer's sales. Its open vouchers can still be captured."""
    rechecked(access.merchant, caller, merchant_id, MerchantScope.OFFERS)
    await system.ask(merchant_id, WithdrawOffer(attempts.of(request, caller, None, STRICT_KEY), offer_id))
