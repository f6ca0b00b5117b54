"""Where the node itself reaches an agent that has no tunnel."""

import re
from urllib.parse import urlsplit

from posthouse.wire.codec import Shape
from posthouse.wire.dispatch.exposure import HEADER_NAME, HOP_BY_HOP
from posthouse.wire.errors import Invalid

MAX_URL_CHARACTERS = 2048
MAX_HEADERS = 16
_HEADER_VALUE = re.compile(r"[ -~]{1,8192}")
_SET_BY_THE_NODE = HOP_BY_HOP | {"host", "content-length", "content-type", "accept-encoding", "expect"}


class AgentEndpoint(Shape):
    """Stored sealed, because the URL's query can hold a secret as well as the headers can."""

    url: str
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        self.url = self.url.strip()
        if not _is_url(self.url):
            raise Invalid("`endpoint` must be a URL like https://agent.example.com, with any credential in a header")
        if len(self.headers) > MAX_HEADERS:
            raise Invalid(f"`endpointHeaders` takes at most {MAX_HEADERS} headers")
        self.headers = {name.strip(): value.strip() for name, value in self.headers.items()}
        for name, value in self.headers.items():
            if not HEADER_NAME.fullmatch(name):
                raise Invalid("a key of `endpointHeaders` is not the name of a header")
            if name.lower() in _SET_BY_THE_NODE:
                raise Invalid(f"`endpointHeaders` cannot set {name}")
            if not _HEADER_VALUE.fullmatch(value):
                raise Invalid(f"{name[:64]} in `endpointHeaders` must be one line of 1 to 8192 ASCII characters")

    # Whether the agent is sent each task's token. It may be somebody else's server.
    pass_token: bool = False


def _is_url(text: str) -> bool:
    if len(text) > MAX_URL_CHARACTERS or not text.isprintable() or " " in text:
        return False
    try:
        parts = urlsplit(text)
        host = (parts.hostname or "").encode("idna")
        return parts.scheme in ("http", "https") and bool(host) and parts.port != 0 and parts.username is None
    except ValueError:
        return False
