"""A person's own Telegram bot."""

import re

from posthouse.actors.identity import SESSION
from posthouse.actors.notifications import (
    ConnectBot,
    DisconnectBot,
    GetPollingProblem,
    PairingCode,
    SetLevel,
    StartPairing,
    TestMessage,
    TestMessages,
)
from posthouse.providers.telegram import Telegram, TelegramFailed, TelegramSettings
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API
from posthouse.runtime.system import ActorSystem
from posthouse.storage.notifications.notifications import BOTS
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.errors import Invalid, NotFound, Unavailable
from posthouse.wire.identity.principals import Principal
from posthouse.wire.notifications.notices import Level

routes = Routes(API, tag="api.telegram")

_TOKEN = re.compile(r"\d{1,18}:[\w-]{1,100}", re.ASCII)


class ChatPairing(Shape):
    code: str
    url: str
    expires_at: str


class TelegramView(Shape):
    # Whether the operator has switched Telegram on.
    available: bool
    connected: bool = False
    bot: str | None = None
    paired: bool = False
    paired_with: str | None = None
    level: Level = Level.MILESTONES
    muted_until: str | None = None
    problem: str | None = None
    # Only in the reply that connects a bot.
    pairing: ChatPairing | None = None


class TelegramViews:
    def __init__(self, settings: TelegramSettings, system: ActorSystem, db: Reader) -> None:
        self._settings, self._system, self._db = settings, system, db

    async def of(self, person_id: str, code: PairingCode | None = None) -> TelegramView:
        bot = BOTS.get(self._db, person_id)
        if bot is None:
            return TelegramView(self._settings.telegram)
        url = f"https://t.me/{bot.username}?start="
        return TelegramView(
            available=self._settings.telegram,
            connected=True,
            bot=bot.username,
            paired=bot.chat_id is not None,
            paired_with=bot.user_name or None,
            level=bot.level,
            muted_until=timestamp(bot.muted_until_ms) if bot.muted_until_ms > self._system.clock.now_ms() else None,
            problem=await self._system.ask(person_id, GetPollingProblem()),
            pairing=ChatPairing(code.code, url + code.code, timestamp(code.expires_ms)) if code else None,
        )


@routes.get("/api/settings/telegram", allow=SESSION)
async def get_bot(caller: Principal, views: TelegramViews) -> TelegramView:
    """Your bot and its pairing. The token is never shown."""
    assert caller.person_id is not None
    return await views.of(caller.person_id)


class BotToken(Shape):
    token: str


@routes.put("/api/settings/telegram", allow=SESSION)
async def connect_bot(
    body: BotToken,
    caller: Principal,
    settings: TelegramSettings,
    telegram: Telegram,
    system: ActorSystem,
    views: TelegramViews,
) -> TelegramView:
    """Checks a bot's token with Telegram, stores it, and starts the pairing."""
    assert caller.person_id is not None
    settings.require()
    token = body.token.strip().removeprefix("bot")
    if not _TOKEN.fullmatch(token):
        raise Invalid("a bot's token looks like 123456:ABC-DEF…, and comes from @BotFather")
    try:
        bot = await telegram.identify(token)
    except TelegramFailed as error:
        raise Invalid("Telegram does not know that token") if error.is_bad_token else Unavailable(str(error)) from None
    return await views.of(caller.person_id, await system.ask(caller.person_id, ConnectBot(token, bot)))


@routes.delete("/api/settings/telegram", allow=SESSION)
async def disconnect_bot(caller: Principal, system: ActorSystem) -> None:
    """Forgets your bot. Its buttons stop working."""
    assert caller.person_id is not None
    await system.ask(caller.person_id, DisconnectBot())


@routes.post("/api/settings/telegram/pair", allow=SESSION)
async def pair_bot(
    caller: Principal, settings: TelegramSettings, system: ActorSystem, views: TelegramViews
) -> ChatPairing:
    """A new pairing code. A chat that is already paired stays so until the code is used."""
    assert caller.person_id is not None
    settings.require()
    view = await views.of(caller.person_id, await system.ask(caller.person_id, StartPairing()))
    if view.pairing is None:
        raise NotFound("the bot was disconnected meanwhile")
    return view.pairing


class NewLevel(Shape):
    level: Level


@routes.put("/api/settings/telegram/level", allow=SESSION)
async def set_bot_level(
    body: NewLevel, caller: Principal, settings: TelegramSettings, system: ActorSystem, views: TelegramViews
) -> TelegramView:
    """Whether the bot sends only questions, or also reports' notices and finished runs."""
    assert caller.person_id is not None
    settings.require()
    await system.ask(caller.person_id, SetLevel(body.level))
    return await views.of(caller.person_id)


@routes.post("/api/settings/telegram/test", allow=SESSION)
async def try_bot(caller: Principal, settings: TelegramSettings, trials: TestMessages) -> TestMessage:
    """Sends a test to the paired chat, and says how it went."""
    assert caller.person_id is not None
    settings.require()
    return await trials.telegram(caller.person_id)
