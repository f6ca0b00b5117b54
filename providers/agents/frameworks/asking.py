"""What the frameworks' questions and answers have in common."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Self, TypeVar

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from posthouse.wire.a2a.metadata import APPROVAL, DECISION
from posthouse.wire.a2a.proto import ABSENT
from posthouse.wire.a2a.types import Message, Part, text_of
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid
from posthouse.wire.tasks.questions import Decision

Value = TypeVar("Value")

_APPROVES = {"approve": True, "approved": True, "yes": True, "reject": False, "rejected": False, "no": False}


class UnclearAnswer(Exception):
    pass


class GivenAnswer(msgspec.Struct):
    """`decided` is whether a person approved in their inbox, and None if they only wrote."""

    message: Message
    text: str
    data: Raw
    decided: bool | None

    @classmethod
    def of(cls, message: Message) -> Self:
        decision = read_as(message.metadata.get(DECISION, ABSENT), Decision)
        data = next((part.data for part in message.parts if part.data), ABSENT)
        return cls(message, text_of(message.parts), data, None if decision is None else decision is Decision.APPROVE)

    @property
    def approves(self) -> bool:
        """Nothing but a plain yes runs a tool."""
        for verdict in (self.decided, read_as(self.data, bool), _APPROVES.get(self.text.lower().strip(" \n.!"))):
            if verdict is not None:
                return verdict
        raise UnclearAnswer('Answer "approve" or "reject".')

    @property
    def value(self) -> Raw | bool | str:
        """A decision becomes a boolean, because code that tests the text "reject" would find it true."""
        return self.data or (self.text if self.decided is None else self.decided)

    def has_key(self, key: str) -> bool:
        return key in (read_as(self.data, dict[str, Raw]) or {})


def read_as(value: Raw, value_type: type[Value]) -> Value | None:
    with suppress(Invalid):
        return decode(value, value_type) if value else None
    return None


def data_part(value: object) -> Part:
    return Part(data=Raw(encode(value)))


def approval_text(tool: str, arguments: Raw) -> str:
    return f"Allow {tool} with {msgspec.json.format(arguments, indent=0).decode()}?"


def as_approval(question: Message) -> Message:
    return replace(question, metadata=question.metadata | {APPROVAL: Raw(b"true")})


def with_text(question: Message, lines: Iterable[str]) -> Message:
    return replace(question, parts=[Part(text="\n".join(lines)), *question.parts])
