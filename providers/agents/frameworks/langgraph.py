"""LangGraph asks in an artifact and then stops with no message. It resumes with text, or with the data `resume`."""

from uuid import uuid4

from msgspec import Raw, Struct

from posthouse.providers.agents.frameworks.asking import GivenAnswer, approval_text, as_approval, data_part, read_as
from posthouse.wire.a2a.proto import ABSENT
from posthouse.wire.a2a.types import Artifact, Author, Message, Part

# Marks each part of a question with the interrupt that it stands for. LangGraph cannot show them again.
_INTERRUPT = "langgraph_interrupt"


class _Action(Struct):
    name: str
    args: Raw = Raw(b"{}")


class _Review(Struct):
    """What LangChain's `HumanInTheLoopMiddleware` interrupts with."""

    action_requests: list[_Action]


class _Interrupt(Struct):
    value: Raw
    id: str | None = None

    @property
    def actions(self) -> list[_Action]:
        review = read_as(self.value, _Review)
        return review.action_requests if review else []


def question_in(artifact: Artifact) -> Message | None:
    if artifact.name != "Interrupt":
        return None
    question = Message(str(uuid4()), Author.AGENT, [_readable(part) for part in artifact.parts])
    return as_approval(question) if any(each.actions for each in _interrupts(question)) else question


def answer(question: Message, given: GivenAnswer) -> list[Part]:
    interrupts = _interrupts(question)
    if not interrupts or given.has_key("resume"):
        return []
    values = {each.id: _value(each, given) for each in interrupts}
    if len(values) > 1:
        return [data_part({"resume": values})]
    (value,) = values.values()
    return [] if isinstance(value, str) else [data_part({"resume": value})]


def _readable(part: Part) -> Part:
    if (interrupt := read_as(part.data, _Interrupt)) is None:
        return part
    approvals = "\n".join(approval_text(action.name, action.args) for action in interrupt.actions)
    if text := approvals or read_as(interrupt.value, str):
        return Part(text=text, metadata={_INTERRUPT: part.data})
    return Part(data=part.data, metadata={_INTERRUPT: part.data})


def _interrupts(question: Message) -> list[_Interrupt]:
    found = (read_as(part.metadata.get(_INTERRUPT, ABSENT), _Interrupt) for part in question.parts)
    return [each for each in found if each is not None]


def _value(interrupt: _Interrupt, given: GivenAnswer) -> object:
    if not interrupt.actions or given.has_key("decisions"):
        return given.value
    decision = {"type": "approve"} if given.approves else {"type": "reject", "message": given.text}
    return {"decisions": [decision] * len(interrupt.actions)}
