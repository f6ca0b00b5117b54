"""The `Prefer` header of RFC 7240."""

import re

from werkzeug.datastructures import Headers

MAX_WAIT_S = 3600

_PREFER_WAIT = re.compile(r'(?:^|[,;])\s*wait\s*=\s*"?([0-9]{1,9})', re.IGNORECASE)


def preferred_wait_s(headers: Headers) -> int | None:
    preferred = _PREFER_WAIT.search(headers.get("Prefer", ""))
    return min(int(preferred[1]), MAX_WAIT_S) if preferred else None
