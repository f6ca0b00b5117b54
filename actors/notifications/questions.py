"""How other subjects take the answers that people give in Telegram."""

from abc import ABC, abstractmethod
from typing import ClassVar

from posthouse.wire.notices import Reply


class QuestionSource(ABC):
    """Every subclass is built once, and gets the answers to the questions whose `source` is its `name`."""

    name: ClassVar[str]

    @abstractmethod
    async def answer(self, person_id: str, question_id: str, reply: Reply) -> None:
        """The person is proven in person. A refusal is shown to them; Conflict, Gone and NotFound end the question."""
