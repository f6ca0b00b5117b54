"""What a task costs at a peer node. The endpoint's credential pays there, so here only budgets count it.

task     -- AwaitRoom         -->  budgets    before the first delivery, if the peer has a price and budgets apply
budgets  -- PeerPriceAsked    -->  task       the price does not fit; any number of times
budgets  -- PeerPriceFits     -->  task       with its reservation, or PeerPriceStopped; at most one of the two
task     -- Claim, Unreserve  -->  budgets    what the peer's receipt says
"""

from contextlib import suppress
from enum import StrEnum
from functools import lru_cache

from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.metadata import PAYMENT
from posthouse.wire.a2a.proto import Metadata
from posthouse.wire.codec import decode
from posthouse.wire.errors import Invalid
from posthouse.wire.ledger.money import parse_uc
from posthouse.wire.ledger.spending import MAX_TASK_PRICE_UC, Receipt

# Starts the name of a peer's reservation and order.
PEER_PREFIX = "peer_"


class PeerStage(StrEnum):
    # The task is held back until its budgets have room for the price.
    WAITING = "waiting"
    # It may go to the peer. Its budgets, if it has any, have set the price aside.
    RESERVED = "reserved"
    # It has ended here, and the peer has yet to say what it captured.
    CLOSING = "closing"
    SETTLED = "settled"


@lru_cache(maxsize=256)
def advertised_price_uc(card: bytes | None) -> int:
    """0 for a card that names no price, or none that can be read."""
    with suppress(Invalid):
        for extension in decode(card or b"{}", Card).capabilities.extensions:
            if extension.uri == PAYMENT and (price := (extension.params or {}).get("priceUc")):
                return min(parse_uc(decode(price, str), "priceUc"), MAX_TASK_PRICE_UC)
    return 0


def captured_in(metadata: Metadata) -> int | None:
    """What the receipt in a finished task's metadata says was paid, if there is one."""
    if PAYMENT in metadata:
        with suppress(Invalid):
            return min(parse_uc(decode(metadata[PAYMENT], Receipt).captured_uc, "capturedUc"), MAX_TASK_PRICE_UC)
    return None
