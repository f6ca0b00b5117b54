"""Email as a kind of delivery. Each recipient is an endpoint, so one that fails holds up no other."""

import logging

from posthouse.actors.delivery.couriers import Courier, Parcel
from posthouse.actors.notifications.wording import body_of, link_label, one_line
from posthouse.providers.mail import Mail, Mailer, MailFailed
from posthouse.wire.codec import decode
from posthouse.wire.deliveries import Outcome, Verdict
from posthouse.wire.notices import Notice

log = logging.getLogger(__name__)


class MailCourier(Courier[None]):
    kind = "mail"
    target_type = type(None)
    retry_delays_s = (5, 30, 120, 300, 900, 3600, 4 * 3600, 12 * 3600)

    def __init__(self, mailer: Mailer) -> None:
        self._mailer = mailer

    async def send(self, target: None, parcel: Parcel) -> Outcome:
        try:
            await self._mailer.send(decode(parcel.body, Mail))
        except MailFailed as error:
            log.warning("a mail was not sent: %s", one_line(str(error)))
            return Outcome(Verdict.REFUSED if error.permanent else Verdict.RETRY, detail=str(error))
        return Outcome(Verdict.DELIVERED)


def mail_text(notice: Notice) -> str:
    """Quotes what an agent may have written, so that it cannot pass for the node's own words or link."""
    link = notice.private_link or notice.link
    paragraphs = [
        one_line(notice.title),
        "\n".join(f"> {line}" for line in body_of(notice).splitlines()),
        link and f"{link_label(notice)}: {link}",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
