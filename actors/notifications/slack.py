"""Slack's incoming webhooks as a kind of delivery."""

import html
from typing import Annotated

import msgspec

from posthouse.actors.delivery import Courier, Parcel, Poster
from posthouse.actors.notifications.wording import body_of, link_label, one_line
from posthouse.wire.codec import encode
from posthouse.wire.delivery import DeliveryOutcome, DeliveryResult
from posthouse.wire.notifications.notices import Notice
from posthouse.wire.settings import WEB_URL, Settings, about

MAX_SECTION_LENGTH = 3000
# A bad payload will stay bad. The others mean that the webhook was revoked, or its channel is no more.
_VERDICTS = {400: DeliveryResult.REFUSED, 403: DeliveryResult.GONE, 404: DeliveryResult.GONE}


class SlackSettings(Settings, frozen=True):
    slack_url: Annotated[str, about("What every Slack webhook's URL starts with.", pattern=WEB_URL)] = (
        "https://hooks.slack.com/"
    )

    @property
    def prefix(self) -> str:
        return self.slack_url.rstrip("/") + "/"


class SlackCourier(Courier[str]):
    """Its target is the webhook's URL."""

    kind = "slack"
    target_type = str
    retry_delays_s = (5, 30, 120, 900, 3600, 4 * 3600)
    interval_s = 1.0

    def __init__(self, poster: Poster) -> None:
        self._poster = poster

    async def send(self, target: str, parcel: Parcel) -> DeliveryOutcome:
        outcome = await self._poster.post(target, {"Content-Type": "application/json"}, parcel.body)
        return msgspec.structs.replace(outcome, verdict=_VERDICTS.get(outcome.status or 0, outcome.verdict))


def slack_endpoint(person_id: str) -> str:
    return f"slack:{person_id}"


def slack_message(notice: Notice) -> bytes:
    """A whole channel reads it, so it never has the private link. Plain text can neither mention nor link."""
    title = _escape(one_line(notice.title))
    texts: list[dict[str, object]] = [
        {"type": "plain_text", "text": text, "emoji": False} for text in (title, _escape(body_of(notice))) if text
    ]
    if notice.link:
        texts.append({"type": "mrkdwn", "text": f"<{_escape(notice.link)}|{link_label(notice)}>", "verbatim": True})
    blocks = [{"type": "section", "text": text} for text in texts]
    return encode({"text": title, "mrkdwn": False, "blocks": blocks, "unfurl_links": False, "unfurl_media": False})


def _escape(text: str) -> str:
    escaped = html.escape(text, quote=False)
    # Escapes make it longer, and the cut must not fall inside one.
    return escaped if len(escaped) <= MAX_SECTION_LENGTH else _escape(text[: len(text) * 3 // 4] + "…")
