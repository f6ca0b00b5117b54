"""How each framework asks a question, and the form in which it needs the answer."""

from msgspec.structs import replace

from posthouse.providers.agents.frameworks import adk, langgraph, strands
from posthouse.providers.agents.frameworks.asking import GivenAnswer
from posthouse.wire.a2a.metadata import APPROVAL
from posthouse.wire.a2a.types import Message


def readable(question: Message) -> Message:
    """The question as an inbox can show it. Its own parts stay, for callers that know the framework."""
    if APPROVAL in question.metadata:
        return question
    return adk.readable(question) or strands.readable(question) or question


def in_askers_form(answer: Message, question: Message) -> Message:
    """Raises `UnclearAnswer` if the question needs a decision, and the answer holds none."""
    given = GivenAnswer.of(answer)
    for parts_for in (adk.answer, langgraph.answer, strands.answer):
        if parts := parts_for(question, given):
            return replace(answer, parts=parts + [part for part in answer.parts if part.text is None and not part.data])
    return answer
