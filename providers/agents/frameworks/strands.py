"""Strands lists its interrupts in a data part, and refuses any answer but one data part for each of them."""

from posthouse.providers.agents.frameworks.asking import GivenAnswer, as_approval, data_part, read_as
from posthouse.wire.a2a.proto import Proto
from posthouse.wire.a2a.types import Message, Part

_RESPONSE = "interruptResponse"
# How the names start of the interrupts with which Strands itself asks before it runs a tool.
_APPROVALS = ("strands:human-in-the-loop", "steering_input_")


class _PendingInterrupt(Proto):
    interrupt_id: str
    name: str = ""

    @property
    def is_approval(self) -> bool:
        return self.name.startswith(_APPROVALS)


class _PendingInterrupts(Proto):
    interrupts: list[_PendingInterrupt]


def readable(question: Message) -> Message | None:
    return as_approval(question) if any(each.is_approval for each in _interrupts(question)) else None


def answer(question: Message, given: GivenAnswer) -> list[Part]:
    if given.has_key(_RESPONSE):
        return []
    responses = (
        {"interruptId": each.interrupt_id, "response": given.approves if each.is_approval else given.value}
        for each in _interrupts(question)
    )
    return [data_part({_RESPONSE: response}) for response in responses]


def _interrupts(question: Message) -> list[_PendingInterrupt]:
    lists = (read_as(part.data, _PendingInterrupts) for part in question.parts)
    return [each for pending in lists if pending is not None for each in pending.interrupts]
