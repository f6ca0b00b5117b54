"""How other subjects take the answers that people give in Telegram."""

from abc import ABC, abstractmethod
from typing import ClassVar

from posthouse.wire.notifications.notices import NoticeReply


class QuestionSource(ABC):
    """Subclasses are listed in actors/assembly.py. Each gets the answers whose `source` is its `name`."""

    name: ClassVar[str]

    @abstractmethod
    async def answer(self, person_id: str, question_id: str, reply: NoticeReply) -> None:
        """The person is proven in person. A refusal is shown to them; Conflict, Gone and NotFound end the question."""
