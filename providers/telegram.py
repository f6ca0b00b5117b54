"""A client of Telegram's Bot API."""

from typing import Annotated, Any, Generic, TypeVar

import msgspec

from posthouse.providers.outbound import TIMEOUT_S, Outbound, Unreachable
from posthouse.wire.codec import encode
from posthouse.wire.errors import NotConfigured
from posthouse.wire.settings import MIB, WEB_URL, Settings, about

Result = TypeVar("Result")

POLL_S = 50
# A message can weigh 100 KB, with the one that it replies to.
UPDATES_PER_POLL = 20
NO_REPLY = 0


class TelegramSettings(Settings, frozen=True):
    telegram: Annotated[bool, about("Let people connect a Telegram bot of their own.")] = False
    telegram_url: Annotated[str, about("Where Telegram's Bot API is.", pattern=WEB_URL)] = "https://api.telegram.org"

    def require(self) -> None:
        if not self.telegram:
            raise NotConfigured("Telegram is off on this node; its operator can switch it on with --telegram")


class User(msgspec.Struct):
    id: int
    first_name: str = ""
    username: str = ""


class Chat(msgspec.Struct):
    id: int
    type: str


class ChatMessage(msgspec.Struct):
    message_id: int
    chat: Chat
    sender: User | None = msgspec.field(name="from", default=None)
    text: str = ""
    reply_to_message: "ChatMessage | None" = None


class Press(msgspec.Struct):
    id: str
    sender: User = msgspec.field(name="from")
    message: ChatMessage | None = None
    data: str = ""


class Update(msgspec.Struct):
    update_id: int
    message: ChatMessage | None = None
    callback_query: Press | None = None


class Button(msgspec.Struct):
    text: str
    callback_data: str


class Post(msgspec.Struct):
    """A message to send, or the new content of one."""

    html: str
    buttons: list[list[Button]] = []
    silent: bool = False


class _Hints(msgspec.Struct):
    retry_after: int = 0


class _Envelope(msgspec.Struct, Generic[Result]):
    ok: bool
    result: Result | None = None
    description: str = ""
    parameters: _Hints = msgspec.field(default_factory=_Hints)


class TelegramFailed(Exception):
    """Its message never holds the token."""

    def __init__(self, reason: str, status: int = NO_REPLY, retry_after_s: int = 0) -> None:
        super().__init__(reason)
        self.status, self.retry_after_s = status, retry_after_s

    @property
    def is_bad_token(self) -> bool:
        return self.status in (401, 404)


class Telegram:
    def __init__(self, settings: TelegramSettings, outbound: Outbound) -> None:
        self._settings, self._outbound = settings, outbound

    async def identify(self, token: str) -> User:
        return await self._call(token, "getMe", User)

    async def updates(self, token: str, offset: int) -> list[Update]:
        """Waits for news, and has Telegram forget the updates before `offset`."""
        kinds = ["message", "callback_query"]
        return await self._call(
            token,
            "getUpdates",
            list[Update],
            offset=offset,
            limit=UPDATES_PER_POLL,
            timeout=POLL_S,
            allowed_updates=kinds,
        )

    async def send(self, token: str, chat_id: int, post: Post) -> int:
        """Returns the message's id."""
        sent = await self._call(
            token, "sendMessage", ChatMessage, chat_id=chat_id, disable_notification=post.silent, **_content(post)
        )
        return sent.message_id

    async def edit(self, token: str, chat_id: int, message_id: int, post: Post) -> None:
        try:
            await self._call(token, "editMessageText", object, chat_id=chat_id, message_id=message_id, **_content(post))
        except TelegramFailed as error:
            if "message is not modified" not in str(error):
                raise

    async def acknowledge(self, token: str, press: Press, text: str) -> None:
        """Stops the button's spinner, and shows up to 200 characters."""
        await self._call(token, "answerCallbackQuery", bool, callback_query_id=press.id, text=text)

    async def _call(self, token: str, method: str, result_type: type[Result], **parameters: Any) -> Result:
        if not self._settings.telegram:
            raise TelegramFailed("Telegram is off on this node (--telegram)")
        try:
            reply = await self._outbound.request(
                "POST",
                f"{self._settings.telegram_url.rstrip('/')}/bot{token}/{method}",
                headers={"Content-Type": "application/json"},
                body=encode(parameters),
                timeout_s=TIMEOUT_S + parameters.get("timeout", 0),
                max_bytes=4 * MIB,
            )
        except Unreachable as error:
            raise TelegramFailed(f"Telegram is out of reach: {error}") from None
        try:
            envelope: _Envelope[Result] = msgspec.json.decode(reply.body, type=_Envelope[result_type])  # type: ignore[valid-type]
        except msgspec.DecodeError:
            raise TelegramFailed(f"Telegram's reply (HTTP {reply.status}) is not one of the Bot API's") from None
        if not envelope.ok or envelope.result is None:
            reason = f"Telegram answered: {envelope.description.replace(token, '…')}"
            raise TelegramFailed(reason, reply.status, envelope.parameters.retry_after)
        return envelope.result


def _content(post: Post) -> dict[str, object]:
    return {
        "text": post.html,
        "parse_mode": "HTML",
        # A preview would have Telegram fetch one-time links, and whatever an agent names.
        "link_preview_options": {"is_disabled": True},
        **({"reply_markup": {"inline_keyboard": post.buttons}} if post.buttons else {}),
    }
