"""JSON in and out."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import accumulate
from typing import Any, TypeVar

import msgspec

from posthouse.wire.errors import Invalid, Malformed

Decoded = TypeVar("Decoded")

encode = msgspec.json.Encoder().encode

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_BRACKET_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


class Shape(msgspec.Struct, rename="camel"):
    """A JSON object of the node's own APIs."""


decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(msgspec.json.Decoder)


def decode(body: bytes | msgspec.Raw, decoded_type: type[Decoded]) -> Decoded:
    """Parses JSON that has passed `screen`. A refusal names the field at fault."""
    try:
        decoded: Decoded = decoder(decoded_type).decode(body)
    except msgspec.ValidationError as error:
        raise Invalid(str(error)) from None
    except msgspec.DecodeError as error:
        raise Malformed(str(error)) from None
    return decoded


def screen(body: bytes, max_depth: int) -> bytes:
    """Checks what a parser skips in values that are relayed unread: their encoding and their depth."""
    if not body.isascii():
        try:
            body = body.decode("utf-8-sig").encode()
        except UnicodeDecodeError as error:
            raise Malformed(f"JSON must be UTF-8, but byte {error.start} is not") from None
    if body.count(b"[") + body.count(b"{") > max_depth:
        steps = _STRING.sub(b"", body).translate(_BRACKET_STEPS, _NOT_BRACKETS)
        if max(accumulate(memoryview(steps).cast("b")), default=0) > max_depth:
            raise Invalid(f"JSON nests too deeply: the limit is {max_depth} (--max-json-depth)")
    return body


@lru_cache(maxsize=64)
def timestamp(time_ms: int) -> str:
    """RFC 3339 in UTC, like `2026-01-02T03:04:05.678Z`."""
    return f"{datetime.fromtimestamp(time_ms // 1000, UTC):%Y-%m-%dT%H:%M:%S}.{time_ms % 1000:03}Z"
