"""The commands that only read."""

from collections.abc import Callable

from posthouse.storage.notifications import BOTS
from posthouse.storage.reader import Db
from posthouse.wire.spans import span


def _status(db: Db, person_id: str, now_ms: int) -> list[str]:
    bot = BOTS.get(db, person_id)
    if bot is None:
        return []
    muted = f", muted for {span((bot.muted_until_ms - now_ms) / 1000)} more" if bot.muted_until_ms > now_ms else ""
    return [f"Level: {bot.level}{muted}."]


# Each gives lines of plain text.
READINGS: dict[str, Callable[[Db, str, int], list[str]]] = {"status": _status}
