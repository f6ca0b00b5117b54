"""The message for an agent that has forgotten a task which waits for an answer."""

from msgspec.structs import replace

from posthouse.providers.agents.backend import AgentFailed
from posthouse.wire.a2a.types import Author, Message, Part

_PREAMBLE = "This task was interrupted. These are its messages so far. Go on from the last one."
_SPEAKERS = {Author.USER: "User", Author.AGENT: "Agent"}


def recap(history: list[Message] | None, answer: Message) -> Message:
    """One message that opens a new task, with the earlier messages and then the answer. A2A has no field for them."""
    earlier = [message for message in history or [] if message.message_id != answer.message_id]
    if not earlier:
        raise AgentFailed(
            "The agent has forgotten this task, and the earlier messages are too large to send again. "
            "An agent keeps its tasks across a restart if it has a persistent task store."
        )
    parts = [Part(text=_PREAMBLE)]
    for message in (*earlier, answer):
        texts = "\n".join(part.text for part in message.parts if part.text is not None)
        parts.append(Part(text=f"\n\n{_SPEAKERS[message.role]}: {texts}"))
        # Metadata can mark a part as the reply to a tool call, which the agent no longer knows.
        parts += [replace(part, metadata={}) for part in message.parts if part.text is None]
    return replace(answer, task_id="", parts=parts)
