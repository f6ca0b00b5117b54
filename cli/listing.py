"""Lists that the node gives a page at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import click
import msgspec

from posthouse.cli.api import Api
from posthouse.cli.terminal import echo, print_json, print_table

Item = TypeVar("Item")
Command = TypeVar("Command", bound=Callable[..., Any])

PAGE_SIZE = 200


def limit_option(default: int) -> Callable[[Command], Command]:
    return click.option("--limit", type=click.IntRange(1), default=default, show_default=True, help="The most to list.")


class Listing:
    """The items under `key`, through as many pages as `limit` takes. Without a limit, the route has one page."""

    def __init__(
        self, api: Api, path: str, key: str, query: Mapping[str, Any] | None = None, limit: int | None = None
    ) -> None:
        self._api, self._key = api, key
        self._items: list[msgspec.Raw] = []
        self._cursor: str | None = None
        while True:
            paging = {"limit": min(PAGE_SIZE, limit - len(self._items)), "cursor": self._cursor} if limit else {}
            page = api.call("GET", path, dict[str, msgspec.Raw], query={**(query or {}), **paging})
            self._items += api.parse(page.get(key, b"null"), list[msgspec.Raw])
            cursor = page.get("nextCursor")
            self._cursor = api.parse(cursor, str) if cursor and cursor != msgspec.Raw(b"null") else None
            if self._cursor is None or not limit or len(self._items) >= limit:
                break

    def show(
        self,
        as_json: bool,
        item_type: type[Item],
        headings: Sequence[str],
        row: Callable[[Item], Sequence[object]],
        if_empty: str,
    ) -> None:
        if as_json:
            print_json({self._key: self._items, "more": self._cursor is not None})
        elif not self._items:
            echo(if_empty, err=True)
        else:
            print_table(headings, [row(self._api.parse(item, item_type)) for item in self._items])
            if self._cursor is not None:
                echo("There are more; raise --limit to see them.", err=True)
