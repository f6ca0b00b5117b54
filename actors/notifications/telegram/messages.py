"""What a person's bot can be told."""

import msgspec

from posthouse.providers.telegram import Update, User
from posthouse.runtime.actor import ActorMessage
from posthouse.storage.notifications.notifications import CardRow
from posthouse.wire.notifications.notices import Level, NoticeReply

# From the person's settings.


class PairingCode(msgspec.Struct):
    code: str
    expires_ms: int


class ConnectBot(ActorMessage[PairingCode | None]):
    """Replies with a code, unless this is a new token for a bot that is already paired."""

    token: str
    bot: User


class StartPairing(ActorMessage[PairingCode]):
    pass


class SetLevel(ActorMessage[None]):
    level: Level


class DisconnectBot(ActorMessage[None]):
    pass


class GetPollingProblem(ActorMessage[str | None]):
    pass


# Durable, from whoever asks the person something.


class OpenCard(ActorMessage[None]):
    sealed_notice: bytes


class CloseCards(ActorMessage[None]):
    source: str
    question_id: str
    outcome: str


# From the courier and the poller.


class CardDrawn(ActorMessage[None]):
    card_id: str
    message_id: int | None
    closed: bool


class Answering(msgspec.Struct):
    card: CardRow
    reply: NoticeReply


class Reading(msgspec.Struct):
    """A command that only reads, such as /runs."""

    command: str


class TakeUpdate(ActorMessage[str | Answering | Reading]):
    """Replies with what to show for a pressed button, or with work that has to wait and then `FinishUpdate`."""

    bot_id: int
    update: Update


class FinishUpdate(ActorMessage[None]):
    bot_id: int
    update_id: int
    html: str = ""
    close: CloseCards | None = None
