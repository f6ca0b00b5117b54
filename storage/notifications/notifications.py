"""How each person is reached, and the questions that are open in their Telegram chat."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.notifications.notices import Level


class BotRow(Row):
    person_id: str
    bot_id: int
    username: str
    sealed_token: bytes
    level: Level = Level.MILESTONES
    chat_id: int | None = None
    user_id: int | None = None
    user_name: str = ""
    code_hash: bytes | None = None
    code_expires_ms: int = 0
    wrong_codes: int = 0
    next_update: int = 0
    muted_until_ms: int = 0


class CardRow(Row):
    id: str
    person_id: str
    source: str
    question_id: str
    sealed_notice: bytes
    progress: bytes = b"{}"
    message_id: int | None = None
    outcome: str | None = None


BOTS = Table("telegram_bots", BotRow)
CARDS = Table("telegram_cards", CardRow)


def wants_email(db: Db, person_id: str) -> bool:
    return db.value("SELECT email FROM notification_settings WHERE person_id = ?", person_id) in (None, 1)


def set_email(person_id: str, wanted: bool) -> Write:
    return Write("INSERT OR REPLACE INTO notification_settings VALUES (?, ?)", (person_id, wanted))


def people_with_bots(db: Db) -> list[str]:
    return [person_id for (person_id,) in db.rows("SELECT person_id FROM telegram_bots")]


def bot_by_id(db: Db, bot_id: int) -> BotRow | None:
    return BOTS.one(db, "WHERE bot_id = ?", bot_id)


def open_cards(db: Db, person_id: str, source: str, question_id: str) -> list[CardRow]:
    clauses = "WHERE person_id = ? AND source = ? AND question_id = ? AND outcome IS NULL"
    return CARDS.all(db, clauses, person_id, source, question_id)


def card_by_message(db: Db, person_id: str, message_id: int) -> CardRow | None:
    return CARDS.one(db, "WHERE person_id = ? AND message_id = ?", person_id, message_id)


def drop_cards(person_id: str) -> Write:
    return Write("DELETE FROM telegram_cards WHERE person_id = ?", (person_id,))
