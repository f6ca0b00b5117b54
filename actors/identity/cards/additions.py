"""How other subjects add to cards without the cards knowing them."""

from posthouse.storage.identity.addresses import Address
from posthouse.wire.a2a.cards import Card


class CardAddition:
    """Subclasses are listed in actors/assembly.py."""

    def add_to(self, card: Card, address: Address) -> None:
        """May add an extension, or a security scheme and its requirement, before the card is signed.

        The card of a workspace's own address goes to outsiders too, so they get its security and no extensions.
        """
