"""Checks on JSON from outside that need its type: how many objects it would make, and which fields it has."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from functools import cache
from typing import Any

import msgspec
from msgspec import Raw, inspect, structs

from posthouse.wire.a2a.proto import Proto
from posthouse.wire.codec import decode
from posthouse.wire.errors import Invalid, Malformed, TooLarge
from posthouse.wire.mirrors import bare, mirror, spellings, struct_of
from posthouse.wire.settings import Limits

_NESTED = (inspect.CollectionType, inspect.TupleType, inspect.DictType, inspect.StructType, inspect.AnyType)
# A field that limits spending, time or access. An amount's name ends with its unit.
_LIMIT_FIELD = re.compile(r"\w+(Uc|Cents|Seconds|PerMin)|quantity|quotas|access|role|scopes")


class ItemCount:
    """Counts the parts, metadata keys and other list items of one request or event, before any of them is built.

    What `data` and the values of `metadata` hold does not count, because the node relays that unread.
    """

    __slots__ = ("_limits", "_room")

    def __init__(self, limits: Limits) -> None:
        self._limits, self._room = limits, limits.max_json_items

    def add(self, body: bytes | Raw, decoded_type: Any) -> None:
        """Raises `TooLarge` as soon as the count passes the limit. With `Any` as the type, every value counts."""
        if may_have_too_many(len(body), self._limits):
            self.add_exactly(body, decoded_type)

    def add_exactly(self, body: bytes | Raw, decoded_type: Any) -> None:
        """Also reads a body that is too short to pass the limit by itself, for a count over several."""
        token = _counting.set(self)
        try:
            if isinstance(counted := _counter(decoded_type).decode(body), Raw):
                self.take(values_in(counted))
        except msgspec.ValidationError as error:
            raise Invalid(str(error)) from None
        except msgspec.DecodeError as error:
            raise Malformed(str(error)) from None
        finally:
            _counting.reset(token)

    def take(self, items: int) -> None:
        self._room -= items
        if self._room < 0:
            raise TooLarge(f"there are too many parts, keys and list items: {self._limits.past('max_json_items')}")


def may_have_too_many(size_bytes: int, limits: Limits) -> bool:
    return size_bytes > 2 * limits.max_json_items  # An item takes a byte and a comma.


def takes_a_limit(body_type: Any) -> bool:
    return any(map(_LIMIT_FIELD.fullmatch, getattr(body_type, "__struct_encode_fields__", ())))


def refuse_unknown_fields(body: bytes, decoded_type: Any) -> None:
    """For a body that has been decoded already. A misspelt limit must not count as no limit."""
    decode(body, _strict(decoded_type))


_counting: ContextVar[ItemCount] = ContextVar("counting")


class _Key:
    """Stands for every key of a counted object, which therefore stays at one entry."""


_KEY = _Key()


def _count_key(expected: type, key: object) -> _Key:
    _counting.get().take(1)
    return _KEY


def _count_struct(struct: msgspec.Struct) -> None:
    _counting.get().take(1 + sum(values_in(value) for value in structs.astuple(struct) if isinstance(value, Raw)))


def values_in(value: bytes | Raw) -> int:
    """No fewer than there are."""
    return sum(map(bytes(value).count, b",[{"))


def _counting_struct(struct: inspect.StructType, inner: Mapping[str, Any]) -> type:
    fields: dict[str, Any] = {}
    for field in struct.fields:
        match bare(field.type):
            case _ if field.name in inner:
                counted = inner[field.name]
            case inspect.DictType(value_type=inspect.RawType()):
                counted = dict[_Key, Raw] | None
            case inspect.UnionType(types=members) if any(isinstance(bare(one), _NESTED) for one in members):
                counted = Raw
            case other if isinstance(other, _NESTED):
                counted = Raw
            case _:
                continue
        fields |= dict.fromkeys(spellings(field), counted)
    return struct_of(fields, namespace={"__post_init__": _count_struct})


@cache
def _counter(decoded_type: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(mirror(decoded_type, _counting_struct), dec_hook=_count_key)


def _strict_struct(struct: inspect.StructType, inner: Mapping[str, Any]) -> type:
    fields = {field.encode_name: inner.get(field.name, Raw) for field in struct.fields}
    if struct.tag_field is not None:
        fields[struct.tag_field] = Raw
    return struct_of(fields, forbid_unknown_fields=not issubclass(struct.cls, Proto))


@cache
def _strict(decoded_type: Any) -> Any:
    return mirror(decoded_type, _strict_struct)
