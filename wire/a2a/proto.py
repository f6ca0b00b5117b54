"""What all A2A objects share."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw

Metadata = dict[str, Raw]
Id = Annotated[str, Meta(max_length=1024)]
RequiredId = Annotated[str, Meta(min_length=1, max_length=1024)]

ABSENT = Raw()


class Proto(msgspec.Struct, rename="camel", omit_defaults=True):
    """ProtoJSON: camelCase out, defaults left out, unknown fields ignored."""
