"""Where the node itself reaches an agent that has no tunnel."""

from posthouse.wire.codec import Shape


class AgentEndpoint(Shape):
    """Stored sealed, because the URL's query can hold a secret as well as the headers can."""

    url: str
    headers: dict[str, str] = {}
