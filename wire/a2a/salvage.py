"""Reads a description, such as a card, in which some values have the wrong type."""

from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, inspect

from posthouse.wire.a2a import protojson
from posthouse.wire.codec import decode, decoder, encode
from posthouse.wire.errors import Invalid

Decoded = TypeVar("Decoded")

_BOOLEANS = {b"true": True, b"1": True, b"false": False, b"0": False}


def salvage(body: bytes | Raw, decoded_type: type[Decoded]) -> Decoded:
    """A value with one clear meaning, such as `"True"`, is converted, and any other is left out."""
    with suppress(Invalid):
        return protojson.read(body, decoded_type)
    whole = Raw(encode(decode(body, dict[str, Raw])))
    return protojson.read(encode(_fitted(whole, inspect.type_info(decoded_type))), decoded_type)


def _fitted(value: Raw, expected: inspect.Type) -> Any:
    """None if nothing can be made of the value."""
    written = bytes(value)
    with suppress(msgspec.DecodeError):
        match expected:
            case inspect.UnionType(types=(inner, *_)):
                return _fitted(value, inner)
            case inspect.StructType(fields=fields):
                given = decoder(dict[str, Raw]).decode(value)
                named = ((field, given.get(field.encode_name) or given.get(field.name)) for field in fields)
                return {field.encode_name: _fitted(item, field.type) for field, item in named if item}
            case inspect.DictType(value_type=item_type):
                items = decoder(dict[str, Raw]).decode(value).items()
                return {key: kept for key, item in items if (kept := _fitted(item, item_type)) is not None}
            case inspect.ListType(item_type=item_type):
                listed = decoder(list[Raw]).decode(value) if written.startswith(b"[") else [value]
                return [kept for item in listed if (kept := _fitted(item, item_type)) is not None]
            case inspect.BoolType():
                return _BOOLEANS.get(written.strip(b'"').lower())
            case inspect.StrType():
                return written.decode() if written[:1].isdigit() else decoder(str).decode(value)
            case _:
                return value
    return None
