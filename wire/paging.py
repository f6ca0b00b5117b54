"""Keyset paging. A cursor is the sort key of a page's last row, with hyphens between its parts."""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from posthouse.wire.errors import Invalid
from posthouse.wire.settings import MIB

Row = TypeVar("Row")

# Sorts after every number and time that a store holds.
NEWEST = 2**62
# A page of large rows ends early, with the row that takes it past this size.
PAGE_BYTES = 32 * MIB

_CURSOR = re.compile(r"([0-9]{1,18})-([ -~]{1,100})")
_NUMBER = re.compile(r"[0-9]{1,18}")


def cut_page(
    rows: Sequence[Row],
    limit: int,
    sort_key: Callable[[Row], object],
    size_bytes: Callable[[Row], int] | None = None,
) -> tuple[Sequence[Row], str | None]:
    """Takes up to `limit + 1` rows. Returns the page, and the next page's cursor if a row was left over."""
    page, room = rows[:limit], PAGE_BYTES
    if size_bytes is not None:
        for count, row in enumerate(page, 1):
            if (room := room - size_bytes(row)) < 0:
                page = page[:count]
                break
    return page, cursor_at(sort_key(page[-1])) if len(rows) > len(page) else None


def cursor_at(sort_key: object) -> str:
    return "-".join(map(str, sort_key)) if isinstance(sort_key, tuple) else str(sort_key)


def read_time_and_id(cursor: str, parameter: str = "cursor") -> tuple[int, str]:
    if parts := _CURSOR.fullmatch(cursor):
        return int(parts[1]), parts[2]
    raise unknown_cursor(parameter)


def read_time_and_number(cursor: str, parameter: str = "cursor") -> tuple[int, int]:
    time_ms, number = read_time_and_id(cursor, parameter)
    return time_ms, read_number(number, parameter)


def read_number(cursor: str, parameter: str = "cursor") -> int:
    if _NUMBER.fullmatch(cursor):
        return int(cursor)
    raise unknown_cursor(parameter)


def unknown_cursor(parameter: str = "cursor") -> Invalid:
    return Invalid(f"`{parameter}` is not one that this list gave")
