"""The actor that owns a person's bot, its pairing and its cards. What comes from the chat is handled in updates."""

import secrets
from collections.abc import Iterable

from posthouse.actors.notifications.telegram.chats import Chats, seal_token
from posthouse.actors.notifications.telegram.messages import (
    CardDrawn,
    CloseCards,
    ConnectBot,
    DisconnectBot,
    GetPollingProblem,
    OpenCard,
    PairingCode,
    SetLevel,
    StartPairing,
)
from posthouse.actors.notifications.telegram.polling import Poller, PollerServices
from posthouse.providers.telegram import TelegramSettings
from posthouse.runtime.actor import Actor, handler
from posthouse.runtime.change import Change
from posthouse.storage.notifications import notifications
from posthouse.storage.notifications.notifications import BOTS, CARDS, BotRow, CardRow
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import decode
from posthouse.wire.errors import Conflict, NotFound
from posthouse.wire.ids import token_hash
from posthouse.wire.notifications.notices import Notice

CODE_LIFETIME_MS = 10 * 60 * 1000


class Bot(Actor):
    """Its key is the person's id."""

    kind = "telegram_bot"
    batch_limit = 1
    transient = ("poller",)

    def __init__(self, key: str, db: Reader, vault: Vault, chats: Chats, polling: PollerServices) -> None:
        super().__init__(key)
        self.db, self.vault, self.chats, self._polling = db, vault, chats, polling
        self.row = BOTS.get(db, key)
        self.poller: Poller | None = None

    @classmethod
    def keys_to_resume(cls, db: Reader, settings: TelegramSettings) -> Iterable[str]:
        return notifications.people_with_bots(db) if settings.telegram else ()

    def connected(self) -> BotRow:
        if self.row is None:
            raise NotFound("you have no Telegram bot; connect one first")
        return self.row

    def stop_polling(self) -> None:
        if self.poller is not None:
            self.poller.stop()
        self.poller = None

    def end_batch(self, change: Change) -> None:
        if self.row is not None and self.poller is None and self.chats.enabled:
            self.poller = Poller(self.row, self._polling)
            change.start(self.poller.run)


@handler
def connect_bot(bot: Bot, message: ConnectBot, change: Change) -> PairingCode | None:
    holder = notifications.bot_by_id(bot.db, message.bot.id)
    if holder is not None and holder.person_id != bot.key:
        raise Conflict("someone else on this node uses that bot; make your own with @BotFather")
    sealed_token = seal_token(message.token, bot.key, bot.vault)
    if holder is None:
        disconnect_bot(bot, DisconnectBot(), change)
        bot.row = BotRow(bot.key, message.bot.id, message.bot.username, sealed_token)
        change.write(BOTS.insert(bot.row))
    else:
        bot.stop_polling()
        bot.row = holder
        holder.username, holder.sealed_token = message.bot.username, sealed_token
        change.write(BOTS.update(holder, "username", "sealed_token"))
    if bot.row.chat_id is None:
        return start_pairing(bot, StartPairing(), change)
    bot.chats.open(change, bot.key)  # What failed under the old token is tried again now.
    return None


@handler
def start_pairing(bot: Bot, message: StartPairing, change: Change) -> PairingCode:
    row, code = bot.connected(), secrets.token_hex(12)
    row.code_hash, row.code_expires_ms, row.wrong_codes = token_hash(code), change.now_ms + CODE_LIFETIME_MS, 0
    change.write(BOTS.update(row, "code_hash", "code_expires_ms", "wrong_codes"))
    return PairingCode(code, row.code_expires_ms)


@handler
def set_level(bot: Bot, message: SetLevel, change: Change) -> None:
    row = bot.connected()
    row.level = message.level
    change.write(BOTS.update(row, "level"))


@handler
def disconnect_bot(bot: Bot, message: DisconnectBot, change: Change) -> None:
    bot.stop_polling()
    bot.row = None
    bot.chats.close(change, bot.key)
    change.write(BOTS.delete(bot.key))


@handler
def get_polling_problem(bot: Bot, message: GetPollingProblem, change: Change) -> str | None:
    return bot.poller.problem if bot.poller else None


@handler
def open_card(bot: Bot, message: OpenCard, change: Change) -> None:
    question = decode(bot.vault.unseal(message.sealed_notice, bot.key), Notice).question
    if question is not None and bot.row is not None and bot.row.chat_id is not None:
        card = CardRow(secrets.token_hex(12), bot.key, question.source, question.id, message.sealed_notice)
        change.write(CARDS.insert(card))
        bot.chats.draw(change, card)


@handler
def close_cards(bot: Bot, message: CloseCards, change: Change) -> None:
    """A question has one card for each time that the person was asked or reminded."""
    for card in notifications.open_cards(bot.db, bot.key, message.source, message.question_id):
        card.outcome = message.outcome
        change.write(CARDS.update(card, "outcome"))
        bot.chats.draw(change, card)


@handler
def card_drawn(bot: Bot, message: CardDrawn, change: Change) -> None:
    card = CARDS.get(bot.db, message.card_id)
    if message.closed:
        change.write(CARDS.delete(message.card_id))
    elif card is not None and card.message_id is None:
        card.message_id = message.message_id
        change.write(CARDS.update(card, "message_id"))
