"""How other subjects reach people. What is sent commits with the handler's change, and goes out afterwards."""

from posthouse.actors.delivery.deliveries import Deliveries
from posthouse.actors.notifications.mail import MailCourier, mail_text
from posthouse.actors.notifications.slack import slack_endpoint, slack_message
from posthouse.actors.notifications.telegram.chats import Chats, Item
from posthouse.actors.notifications.telegram.messages import CloseCards, OpenCard
from posthouse.actors.notifications.telegram.posts import notice_html
from posthouse.actors.notifications.wording import one_line
from posthouse.providers.mail import Mail, Smtp
from posthouse.runtime.change import Change
from posthouse.storage import notifications
from posthouse.storage.people import PEOPLE
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import encode
from posthouse.wire.errors import NotConfigured
from posthouse.wire.ids import new_id
from posthouse.wire.notices import Level, Notice


class Notifier:
    def __init__(self, db: Reader, vault: Vault, deliveries: Deliveries, chats: Chats, smtp: Smtp) -> None:
        self._db, self._vault, self._deliveries, self._chats = db, vault, deliveries, chats
        self.has_smtp = bool(smtp.smtp_host)

    def require_smtp(self) -> None:
        if not self.has_smtp:
            raise NotConfigured("this node sends no email; its operator can name a server with --smtp-host")

    def send_email(self, change: Change, to: str, subject: str, text: str) -> None:
        """Does nothing without SMTP."""
        if not self.has_smtp:
            return
        endpoint_id = f"mail:{self._vault.mac('mail', to.encode()).hex()}"
        if self._deliveries.endpoint(endpoint_id) is None:
            self._deliveries.save_endpoint(change, endpoint_id, MailCourier, None)
        mail = Mail(new_id("mail"), change.now_ms, to, subject, text)
        self._deliveries.deliver(change, endpoint_id, "mail", encode(mail))

    def notify(self, change: Change, person_id: str, notice: Notice) -> None:
        if notice.level is Level.MILESTONES:
            self._chats.tell_milestone(change, person_id, Item(notice_html(notice)))
            return
        if email := self.email_of(person_id):
            self.send_email(change, email, one_line(notice.title), mail_text(notice))
        if self._has_slack(person_id):
            self._deliveries.deliver(change, slack_endpoint(person_id), "notice", slack_message(notice))
        if self._chats.paired(person_id) is None:
            return
        if notice.question is None:
            self._chats.say(change, person_id, notice_html(notice))
        else:
            change.send(person_id, OpenCard(self._vault.seal(encode(notice), person_id)))

    def close_question(
        self, change: Change, person_id: str, source: str, question_id: str, outcome: str = "Closed."
    ) -> None:
        if self._chats.paired(person_id):
            change.send(person_id, CloseCards(source, question_id, one_line(outcome)))

    def reaches(self, person_id: str) -> bool:
        return bool(self.email_of(person_id) or self._has_slack(person_id) or self._chats.paired(person_id))

    def email_of(self, person_id: str) -> str | None:
        """Where their notices are mailed, if anywhere. An unverified address may be someone else's."""
        person = PEOPLE.get(self._db, person_id) if self.has_smtp else None
        return person.email if person and person.verified and notifications.wants_email(self._db, person_id) else None

    def _has_slack(self, person_id: str) -> bool:
        endpoint = self._deliveries.endpoint(slack_endpoint(person_id))
        return endpoint is not None and endpoint.disabled is None
