"""Output for people and for scripts. Whatever came from the node may be an agent's words, so it is made inert."""

import re
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from posthouse.wire.spans import span

# Control characters but tab and line feed, and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ACTIVE_IN_JSON = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_GAP = "  "

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def inert(text: str) -> str:
    """Spells out what a terminal would obey: an escape becomes `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str, width: int = 200) -> str:
    """`text` as one inert line of at most `width` characters."""
    text = inert(" ".join(text.split()))
    return text if len(text) <= width else text[: width - 1] + "…"


def echo(text: str = "", err: bool = False, nl: bool = True) -> None:
    encoding = (sys.stderr if err else sys.stdout).encoding
    click.echo(inert(text).encode(encoding, "backslashreplace").decode(encoding), err=err, nl=nl)


def print_json(value: Any) -> None:
    """Takes JSON as it came from the node, or anything that msgspec encodes."""
    body = bytes(value) if isinstance(value, bytes | msgspec.Raw) else msgspec.json.encode(value)
    text = _ACTIVE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.format(body).decode())
    click.echo(text.encode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligns columns. In a terminal, the last is cut to fit."""
    table = [[line(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)][:-1]
    room = shutil.get_terminal_size().columns - sum(widths) - len(_GAP) * len(widths) if sys.stdout.isatty() else 200
    for *cells, last in table:
        padded = [cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=True)]
        echo(_GAP.join([*padded, line(last, max(room, 20))]).rstrip())


def ago(timestamp: str) -> str:
    """How far an RFC 3339 time is from now: `3h ago` or `in 2d`."""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
    return f"{span(seconds)} ago" if seconds > -1 else f"in {span(-seconds)}"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
