"""Agent cards."""

from posthouse.actors.access.rules import ANYONE
from posthouse.actors.cards import Cards
from posthouse.actors.identity.address_book import AddressBook
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.wire.a2a.cards import CARD_PATH, Card
from posthouse.wire.identity import Principal

routes = Routes(API)


@routes.get("/a/{handle}" + CARD_PATH, allow=ANYONE)
async def agent_card(handle: str, caller: Principal, book: AddressBook, cards: Cards) -> Card:
    """The address's card, whether or not its agent is online."""
    return cards.card(book.find(handle), caller)
