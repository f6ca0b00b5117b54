"""The tunnel protocol: lines of JSON over a WebSocket. docs/tunnel-protocol.md describes the exchange."""

from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Raw

from posthouse.wire.a2a.cards import Card
from posthouse.wire.a2a.types import Message, SendRequest
from posthouse.wire.codec import Shape, decoder, encode
from posthouse.wire.errors import Invalid, TooLarge

PROTOCOL_VERSION = 1
MAX_CAPACITY = 1024
HEARTBEAT_S = 15.0
DEAD_AFTER_S = 45.0
# A long line goes out in pieces, so that a slow link shows signs of life while it is under way.
PIECE_BYTES = 256 * 1024
# A batch of reports ends with the one that takes it past this size.
BATCH_BYTES = 256 * 1024
MAX_CARD_BYTES = 1024 * 1024
CHUNK_BYTES = 64 * 1024
MAX_HEADERS = 200

CLOSE_GOING_AWAY = 1001
CLOSE_INTERNAL_ERROR = 1011
# After these two, reconnecting cannot help.
CLOSE_BAD_PROTOCOL = 4400
CLOSE_REVOKED = 4401

Count = Annotated[int, Meta(ge=0, lt=2**62)]
Headers = list[tuple[str, str]]


class Frame(Shape, tag_field="type", tag=str.lower, omit_defaults=True):
    pass


class Hello(Frame):
    """The worker's first frame. `worker` is random for each process; `holding` maps tasks to attempts."""

    worker: Annotated[str, Meta(min_length=16, max_length=64)]
    capacity: Annotated[int, Meta(ge=1, le=MAX_CAPACITY)]
    holding: dict[str, Count] = {}
    card: Card | None = None
    expose: bool = False


class Describe(Frame):
    """The agent's card, when it was not to be had in time for `Hello`."""

    card: Card


class Report(msgspec.Struct, array_like=True):
    """One A2A event, which is read only by its own task so that a bad one harms no other."""

    number: Count
    task: str
    attempt: Count
    event: Raw


class Reports(Frame):
    items: Annotated[list[Report], Meta(min_length=1)]


class Goodbye(Frame):
    """The worker will not be back, so its tasks need not wait out the grace period."""


class Welcome(Frame):
    handle: str
    url: str
    max_event_bytes: int
    max_json_depth: int


class Deliver(Frame):
    """One turn of a task. The message carries the ids that the agent knows, not the node's."""

    task: str
    attempt: int
    request: SendRequest
    headers: dict[str, str] = {}
    follow_up: bool = False
    # Acts as the address within this attempt at the task.
    token: str = ""
    # With a follow-up, the messages so far of both sides, oldest first, for an agent that has forgotten the task.
    # None if they are too large to send.
    history: list[Message] | None = None


class Withdraw(Frame):
    """Stop this attempt. With `cancel`, cancel the task at the agent too."""

    task: str
    attempt: int
    cancel: bool = False
    agent_task: str = ""


class Ack(Frame):
    """Every report up to this number is on disk."""

    number: int


class ExchangeFrame(Frame):
    """Belongs to one plain HTTP request to an exposed agent. The node numbers them for each connection."""

    exchange: Count


class Fetch(ExchangeFrame):
    """Begins a request. `target` is a path and query under the agent's base, which callers know as `base`."""

    method: str
    base: str
    target: str
    headers: Headers


class Head(ExchangeFrame):
    status: Annotated[int, Meta(ge=200, le=599)]
    headers: Annotated[Headers, Meta(max_length=MAX_HEADERS)]


class Chunk(ExchangeFrame):
    """Part of a body. An empty one ends it."""

    data: Annotated[bytes, Meta(max_length=CHUNK_BYTES)] = b""


class Credit(ExchangeFrame):
    """The reader has taken chunks of this cost, so the writer may send as much again."""

    cost: Count


class Abort(ExchangeFrame):
    reason: Annotated[str, Meta(max_length=500)] = ""


FromWorker = Hello | Describe | Reports | Goodbye | Head | Chunk | Credit | Abort
FromNode = Welcome | Deliver | Withdraw | Ack | Fetch | Chunk | Credit | Abort


def pack(frames: Iterable[Frame]) -> list[bytes]:
    """WebSocket messages that carry the frames. No frames make a heartbeat: an empty line."""
    # Relayed JSON may hold line breaks, but only as white space.
    lines = b"".join([encode(frame).replace(b"\n", b" ") + b"\n" for frame in frames]) or b"\n"
    return [lines[start : start + PIECE_BYTES] for start in range(0, len(lines), PIECE_BYTES)]


class Unpacker:
    def __init__(self, frame_type: Any, max_line_bytes: float) -> None:
        self._decoder = decoder(frame_type)
        self._max_line_bytes = max_line_bytes
        self._unfinished = bytearray()

    def feed(self, message: bytes | str) -> list[Any]:
        """The frames that this message completes."""
        finished, newline, rest = (message.encode() if isinstance(message, str) else message).rpartition(b"\n")
        if not newline:
            self._unfinished += rest
            if len(self._unfinished) > self._max_line_bytes:
                raise TooLarge(f"a frame is longer than {self._max_line_bytes} bytes")
            return []
        lines, self._unfinished = bytes(self._unfinished) + finished, bytearray(rest)
        try:
            return self._decoder.decode_lines(lines)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise Invalid(f"bad frame: {error}") from None
