"""Reads every spelling that ProtoJSON allows: snake_case names, enums by number, numbers in strings, nulls."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, inspect

from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import Author
from posthouse.wire.codec import decode, decoder, encode
from posthouse.wire.errors import Invalid, Malformed

Decoded = TypeVar("Decoded")

_BY_NUMBER: dict[type, dict[bytes, str]] = {
    State: {b"%d" % number: state for number, state in enumerate(State)},
    Author: {b"1": Author.USER, b"2": Author.AGENT},
}
_SNAKE_KEY = re.compile(rb'_[a-z]++"\s*+:')
_QUOTED_INTEGER = re.compile(rb'"(-?\d+)"')
_NULL = Raw(b"null")
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def read(body: bytes | Raw, decoded_type: type[Decoded]) -> Decoded:
    """Nearly everyone writes the canonical form, which takes one pass. The rest is respelled first."""
    if not _SNAKE_KEY.search(body):
        try:
            decoded: Decoded = decoder(decoded_type).decode(body)
            return decoded
        except msgspec.DecodeError:
            pass
    whole = decode(body, Raw)
    try:
        return decode(encode(_respell(whole, _type_info(decoded_type))), decoded_type)
    except Malformed as error:  # The syntax has passed, so this is a string that no text can hold.
        raise Invalid(str(error)) from None


def _respell(value: Raw, expected: inspect.Type) -> Any:
    """Whatever does not fit stays as it is, so that the decoder can name it."""
    with suppress(msgspec.DecodeError):
        match expected:
            case inspect.UnionType(types=(inner, *_)) | inspect.Metadata(type=inner):
                return _respell(value, inner)
            case inspect.StructType(fields=fields):
                given = decoder(dict[str, Raw]).decode(value)
                return {
                    field.encode_name: _respell(item, field.type)
                    for field in fields
                    if (item := given.get(field.encode_name) or given.get(field.name))
                    and (isinstance(field.type, inspect.RawType) or item != _NULL)
                }
            case inspect.ListType(item_type=inspect.StructType() as item_type):
                return [_respell(item, item_type) for item in decoder(list[Raw]).decode(value)]
            case inspect.EnumType(cls=enum):
                return _BY_NUMBER.get(enum, {}).get(bytes(value), value)
            case inspect.IntType() if quoted := _QUOTED_INTEGER.fullmatch(bytes(value)):
                return Raw(quoted[1])
    return value
