"""A message on its way to an actor, and the asker waiting for the reply."""

from typing import Any, Generic

import trio

from posthouse.runtime.actor import Message, Reply
from posthouse.runtime.journal import Letter


class Answer(Generic[Reply]):
    """The reply to one message, once it is known."""

    __slots__ = ("error", "known", "value")
    value: Reply

    def __init__(self) -> None:
        self.known = trio.Event()
        self.error: Exception | None = None

    def fail(self, error: Exception) -> None:
        self.error = error
        self.known.set()

    def unwrap(self) -> Reply:
        if self.error is not None:
            raise self.error
        return self.value


class Envelope:
    """One entry of a batch: an ask has an answer, a durable message has a letter, and a tell has neither."""

    __slots__ = ("answer", "crashes", "letter", "message")

    def __init__(
        self, message: Message[Any] | None, answer: Answer[Any] | None = None, letter: Letter | None = None
    ) -> None:
        self.message = message
        self.answer = answer
        self.letter = letter
        self.crashes = 0
