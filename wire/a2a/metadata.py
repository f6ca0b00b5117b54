"""The metadata keys and headers that the node adds to A2A."""

from posthouse.wire.a2a.proto import Metadata

TASK_HEADER = "Lagrange-Task"
SENDER_HEADER = "Lagrange-Sender"

LINKS = "https://threeagents.dev/ext/links/v1"
AWAITING = "https://threeagents.dev/ext/awaiting/v1"
ANSWERED_BY = "https://threeagents.dev/ext/answered-by/v1"

_VOUCHED = (LINKS, AWAITING, ANSWERED_BY)


def strip_vouched(metadata: Metadata) -> None:
    """Removes what only the node may say from what a caller or an agent sent."""
    if metadata:
        for key in _VOUCHED:
            metadata.pop(key, None)
