"""Kinds of value that several commands take."""

import re

import click

from posthouse.wire.spans import read_span

_HEADER = re.compile(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~]*?)\s*", re.ASCII)
_TOKEN = re.compile(r"[!-~]+")


def url(text: str) -> str:
    """An http or https URL. `localhost:8080` means http."""
    import httpx  # It would slow the start of commands that take no URL.

    text = text.strip()
    try:
        parsed = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL as error:
        raise click.BadParameter(str(error)) from None
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise click.BadParameter("give a URL like http://127.0.0.1:8080")
    return str(parsed)


def header(text: str) -> tuple[str, str]:
    if not (match := _HEADER.fullmatch(text)):
        raise click.BadParameter("give a header like 'Authorization: Bearer …', in ASCII")
    return match[1], match[2]


def duration(text: str) -> float:
    if not (seconds := read_span(text)):
        raise click.BadParameter("give a time like 90s, 5m or 2h")
    return seconds


def token(text: str) -> str:
    if not _TOKEN.fullmatch(text := text.strip()):
        raise click.BadParameter("that is not a token")
    return text
