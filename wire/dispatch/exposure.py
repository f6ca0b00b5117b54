"""What may cross between a caller of /t/ and an exposed agent, which shares the dashboard's origin."""

import re
from urllib.parse import unquote, urlsplit

from posthouse.wire.a2a.cards import Interface
from posthouse.wire.dispatch.tunnel import Headers
from posthouse.wire.errors import Invalid

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HOP_BY_HOP = frozenset(
    {"connection", "keep-alive", "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade", "http2-settings"}
)

_HEADER_VALUE = re.compile(r"[\t -~\x80-\xff]*")
_TARGET = re.compile(r'/[!"$-~]*')
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?\s*(?:[/\\;\0]|$)")
# Servers differ in how often they decode a path.
_REST_OPERATIONS = frozenset({"message", "tasks", "extendedagentcard", "card"})
_DECODINGS = 3

# The agent may take these for the word of the node, or of a proxy before it.
_NOT_TO_AGENT = re.compile(
    r"host|cookie2?|expect|forwarded|remote-addr|x-real-ip|x-(original|rewrite)-ur[il]|(proxy|x-forwarded|lagrange)-.*"
)
# Browsers and proxies keep learning headers that act on a whole origin, so only known ones pass.
_FROM_AGENT = re.compile(
    r"content-(type|length|encoding|language|disposition|range|digest)|cache-control|etag|expires|last-modified|vary"
    r"|location|retry-after|allow|accept-ranges|access-control-(?!allow-credentials).*|(a2a|mcp|webhook|ratelimit)-.*"
    r"|x-(?!accel-|sendfile|lighttpd-|content-|frame-options).*"
)
_SANDBOX = [
    ("Content-Security-Policy", "sandbox; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Accel-Buffering", "no"),
]


def check_target(target: str) -> None:
    """Refuses a path and query that could lead out of the agent's base."""
    if not _TARGET.fullmatch(target):
        raise Invalid("the path and query must be percent-encoded ASCII")
    if _DOT_SEGMENT.search(_decoded_path(target)):
        raise Invalid("the path must not have `.` or `..` as a segment")


def is_a2a_call(method: str, target: str, interfaces: list[Interface]) -> bool:
    """Whether a request could reach one of an agent's A2A interfaces, however loosely its server matches paths."""
    asked = _segments(target)
    for interface in interfaces:
        base = _segments(urlsplit(interface.url).path)
        if asked[: len(base)] != base:
            continue
        below = asked[len(base) :]
        if interface.protocol_binding.upper() != "HTTP+JSON":
            if not below and method not in ("GET", "HEAD"):
                return True
        # A tenant and the `v1` of 0.3 may come before the operation.
        elif any(segment.partition(":")[0] in _REST_OPERATIONS for segment in below[:3]):
            return True
    return False


def _decoded_path(target: str) -> str:
    path = target.partition("?")[0]
    for _ in range(_DECODINGS):
        path = unquote(path)
    return path


def _segments(target: str) -> list[str]:
    names = (segment.partition(";")[0].strip() for segment in re.split(r"[/\\]", _decoded_path(target).lower()))
    return [name for name in names if name]


def headers_for_agent(headers: Headers) -> Headers:
    # CGI and its heirs read `_` in a name as `-`.
    return [pair for pair in _end_to_end(headers) if not _NOT_TO_AGENT.fullmatch(pair[0].lower().replace("_", "-"))]


def headers_for_caller(headers: Headers) -> Headers:
    return [pair for pair in _end_to_end(headers) if _FROM_AGENT.fullmatch(pair[0].lower())] + _SANDBOX


def _end_to_end(headers: Headers) -> Headers:
    named = ",".join(value for name, value in headers if name.lower() == "connection")
    dropped = HOP_BY_HOP | {name.strip() for name in named.lower().split(",")}
    return [
        (name, value.strip(" \t"))
        for name, value in headers
        if name.lower() not in dropped and HEADER_NAME.fullmatch(name) and _HEADER_VALUE.fullmatch(value)
    ]
