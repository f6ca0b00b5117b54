"""What a person's bot can be told."""

import msgspec

from posthouse.providers.telegram import Update, User
from posthouse.runtime.actor import Message
from posthouse.storage.notifications import CardRow
from posthouse.wire.notices import Level, Reply

# From the person's settings.


class PairingCode(msgspec.Struct):
    code: str
    expires_ms: int


class ConnectBot(Message[PairingCode | None]):
    """Replies with a code, unless this is a new token for a bot that is already paired."""

    token: str
    bot: User


class StartPairing(Message[PairingCode]):
    pass


class SetLevel(Message[None]):
    level: Level


class DisconnectBot(Message[None]):
    pass


class GetPollingProblem(Message[str | None]):
    pass


# Durable, from whoever asks the person something.


class OpenCard(Message[None]):
    sealed_notice: bytes


class CloseCards(Message[None]):
    source: str
    question_id: str
    outcome: str


# From the courier and the poller.


class CardDrawn(Message[None]):
    card_id: str
    message_id: int | None
    closed: bool


class Answering(msgspec.Struct):
    card: CardRow
    reply: Reply


class Reading(msgspec.Struct):
    """A command that only reads, such as /runs."""

    command: str


class TakeUpdate(Message[str | Answering | Reading]):
    """Replies with what to show for a pressed button, or with work that has to wait and then `FinishUpdate`."""

    bot_id: int
    update: Update


class FinishUpdate(Message[None]):
    bot_id: int
    update_id: int
    html: str = ""
    close: CloseCards | None = None
