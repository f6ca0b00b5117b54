"""The one-time links by which people answer without signing in."""

from typing import NamedTuple

from posthouse.actors.identity import Terms, find_link
from posthouse.actors.tasks.inbox.answers import Answers, in_person
from posthouse.runtime.clock import Clock
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import tasks
from posthouse.storage.tasks.tasks import TaskRow
from posthouse.storage.tasks.waits import WAITS, Wait
from posthouse.wire.errors import Conflict, Forbidden, Gone, NotFound
from posthouse.wire.identity.principals import Principal
from posthouse.wire.tasks.questions import Reply


class AnswerLink(Terms, frozen=True):
    """Its subject is the task. It works for one question, so that question's end spends it."""

    purpose = "answer"
    lifetime_s = 7 * 24 * 3600

    person_id: str
    question_id: int


class OpenLink(NamedTuple):
    token: str
    person: Principal
    wait: Wait
    expires_ms: int


class AnswerLinks:
    def __init__(self, db: Reader, clock: Clock, answers: Answers) -> None:
        self._db, self._clock, self._answers = db, clock, answers

    def open(self, token: str) -> OpenLink:
        link, terms = find_link(self._db, token, AnswerLink, self._clock.now_ms())
        row = tasks.by_id(self._db, link.subject)
        wait = WAITS.get(self._db, row.number) if row else None
        if wait is None or wait.question_id != terms.question_id or terms.person_id not in wait.people:
            raise Gone("this link's question no longer waits for you")
        return OpenLink(token, in_person(self._db, terms.person_id), wait, link.expires_ms)

    async def answer(self, link: OpenLink, reply: Reply) -> TaskRow:
        reply.question_id = link.wait.question_id
        try:
            return await self._answers.answer(link.person, link.wait.task_id, reply)
        except (Conflict, Forbidden, NotFound):
            self.open(link.token)  # Whoever lost a race hears that the link is spent.
            raise
