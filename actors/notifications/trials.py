"""Test messages. Each is one attempt by the channel's courier while the person waits, and nothing is stored."""

from typing import Literal

from posthouse.actors.delivery import Courier, Deliveries, Emails, MailCourier, Parcel, Target
from posthouse.actors.notifications.notifier import Notifier
from posthouse.actors.notifications.slack import SlackCourier, slack_endpoint, slack_message
from posthouse.actors.notifications.telegram.chats import Chats, Item, TelegramCourier
from posthouse.actors.notifications.telegram.posts import notice_html
from posthouse.actors.notifications.wording import mail_text
from posthouse.providers.mail import Mail
from posthouse.runtime.clock import Clock
from posthouse.runtime.rates import RateLimiter
from posthouse.wire.codec import Shape, encode
from posthouse.wire.delivery import DeliveryResult
from posthouse.wire.errors import Conflict, RateLimited
from posthouse.wire.ids import new_id
from posthouse.wire.notifications.notices import Notice

TRIALS_PER_MINUTE = 5
_NOTICE = Notice("A test from Posthouse", "What waits for you will arrive here.")

Channel = Literal["email", "slack", "telegram"]


class TestMessage(Shape):
    channel: Channel
    delivered: bool
    error: str | None


class TestMessages:
    def __init__(
        self,
        notifier: Notifier,
        emails: Emails,
        deliveries: Deliveries,
        chats: Chats,
        clock: Clock,
        mail: MailCourier,
        slack: SlackCourier,
        telegram: TelegramCourier,
    ) -> None:
        self._notifier, self._deliveries, self._chats, self._clock = notifier, deliveries, chats, clock
        self._mail, self._slack, self._telegram = mail, slack, telegram
        self._emails, self._limiter = emails, RateLimiter()

    async def email_and_slack(self, person_id: str) -> list[TestMessage]:
        email, webhook = self._notifier.email_of(person_id), self._deliveries.endpoint(slack_endpoint(person_id))
        if email is None and webhook is None:
            self._emails.require()
            raise Conflict("there is nothing to test: verify and switch on your email, or add a Slack webhook")
        self._spend(person_id)
        trials = []
        if email is not None:
            mail = Mail(new_id("mail"), self._clock.now_ms(), email, _NOTICE.title, mail_text(_NOTICE))
            trials.append(await self._try("email", self._mail, None, encode(mail)))
        if webhook is not None:
            url = self._deliveries.target(webhook, SlackCourier)
            trials.append(await self._try("slack", self._slack, url, slack_message(_NOTICE)))
        return trials

    async def telegram(self, person_id: str) -> TestMessage:
        if self._chats.paired(person_id) is None:
            raise Conflict("connect a bot and pair it with your chat first")
        self._spend(person_id)
        return await self._try("telegram", self._telegram, person_id, encode(Item(notice_html(_NOTICE))))

    def _spend(self, person_id: str) -> None:
        if wait_s := self._limiter.take(person_id, TRIALS_PER_MINUTE):
            raise RateLimited(f"too many tests: the limit is {TRIALS_PER_MINUTE} a minute", wait_s)

    async def _try(self, channel: Channel, courier: Courier[Target], target: Target, body: bytes) -> TestMessage:
        outcome = await courier.send(target, Parcel("", new_id("evt"), "test", body, self._clock.now_ms()))
        return TestMessage(channel, outcome.verdict is DeliveryResult.DELIVERED, outcome.detail or None)
