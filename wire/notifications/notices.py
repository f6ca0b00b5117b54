"""What the node tells a person, and what they can say back."""

from enum import StrEnum
from typing import Literal

import msgspec


class Level(StrEnum):
    """How much a person hears in Telegram. Email and Slack carry only what needs their attention."""

    QUESTIONS = "questions"
    MILESTONES = "milestones"


class NoticeChoice(msgspec.Struct):
    question: str
    options: list[str]
    multi_select: bool = False


class NoticeQuestion(msgspec.Struct):
    """`source` names the `QuestionSource` that takes the answer, and `id` is that source's own."""

    source: str
    id: str
    approval: bool = False
    choices: list[NoticeChoice] = []
    takes_text: bool = True


class Notice(msgspec.Struct):
    """Its words are plain text, and may be an agent's: each channel escapes and clips them."""

    title: str
    text: str = ""
    link: str = ""
    # Lets its holder approve as the person, so it takes the place of `link` only where nobody else reads.
    private_link: str = ""
    question: NoticeQuestion | None = None
    level: Level = Level.QUESTIONS


class NoticeReply(msgspec.Struct):
    text: str = ""
    decision: Literal["approve", "reject"] | None = None
    # The options picked, a list for each of the question's choices.
    choices: list[list[str]] = []
