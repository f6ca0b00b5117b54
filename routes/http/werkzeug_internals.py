"""All use of Werkzeug's private parts: request headers with an index."""

from typing import Any

from werkzeug.datastructures import Headers, ImmutableHeadersMixin

from posthouse.runtime.internals import require_attributes

require_attributes("werkzeug", Headers, "_list")


class IndexedHeaders(ImmutableHeadersMixin, Headers):  # type: ignore[misc]
    """Werkzeug's headers scan their list for each lookup, and raise and catch an error for each miss."""

    def __init__(self, pairs: list[tuple[str, str]]) -> None:
        self._list = pairs
        self._first = dict(reversed(pairs))

    def __contains__(self, key: str) -> bool:
        return key.title() in self._first

    def get(self, key: str, default: Any = None, type: Any = None) -> Any:  # type: ignore[override]  # noqa: A002
        return super().get(key, default, type) if type else self._first.get(key.title(), default)

    def getlist(self, key: str, type: Any = None) -> list[Any]:  # noqa: A002
        return super().getlist(key, type) if key in self else []
