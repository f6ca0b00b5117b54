"""The durable messages between a paid task and the account that pays. wire/ledger/spending.py has their order."""

from posthouse.runtime.actor import ActorMessage
from posthouse.wire.ledger.spending import Funding, Purchase


class OrderForTask(ActorMessage[None]):
    purchase: Purchase


class OrderWaits(ActorMessage[None]):
    # None while it waits for funds.
    approval_id: str | None
    funding: Funding | None = None


class OrderHeld(ActorMessage[None]):
    pass


class OrderRefused(ActorMessage[None]):
    code: str
    reason: str


class SettleForTask(ActorMessage[None]):
    hold_id: str
    # None releases the hold, or drops the order that has none yet.
    captured_uc: int | None = None
