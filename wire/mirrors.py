"""Types that have the same nesting as a request's type, and decode nothing else.

Decoding into a mirror is one pass in C that skips what users put in `data` and `metadata`. It answers a question about
a body's structure for far less than building the body's objects would cost.
"""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from msgspec import inspect

# Makes the mirror of one struct. The mapping has, by field name, the mirrors of the fields that hold structs.
MirrorStruct = Callable[[inspect.StructType, Mapping[str, Any]], type]


def mirror(described: Any, mirror_struct: MirrorStruct) -> Any:
    """`Raw` for a type that is neither a struct nor a list of them."""
    return _mirror(inspect.type_info(described), mirror_struct, ()) or msgspec.Raw


def struct_of(fields: Mapping[str, Any], **options: Any) -> type:
    """A struct with these JSON keys and types, all of them optional."""
    names = {f"field_{number}": key for number, key in enumerate(fields)}
    specs = [(name, fields[key], None) for name, key in names.items()]
    return msgspec.defstruct("Mirror", specs, rename=names, **options)


def spellings(field: inspect.Field) -> set[str]:
    return {field.name, field.encode_name}


def bare(info: inspect.Type) -> inspect.Type:
    """Without annotations, and without the null or absent alternative."""
    match info:
        case inspect.Metadata(type=inner) | inspect.UnionType(types=(inner,) | (inner, inspect.NoneType())):
            return bare(inner)
    return info


def _mirror(info: inspect.Type, mirror_struct: MirrorStruct, within: tuple[type, ...]) -> Any:
    match bare(info):
        case inspect.StructType(array_like=False) as struct if struct.cls not in within:
            inner = {field.name: _mirror(field.type, mirror_struct, (*within, struct.cls)) for field in struct.fields}
            return mirror_struct(struct, {name: found | None for name, found in inner.items() if found})
        case inspect.ListType(item_type=item_type) if item := _mirror(item_type, mirror_struct, within):
            return list[item]  # type: ignore[valid-type]
    return None
