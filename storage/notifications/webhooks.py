"""Workspaces' webhooks."""

from posthouse.storage.connection import Write
from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table


class WebhookRow(Row):
    id: str
    workspace_id: str
    events: str
    description: str


WEBHOOKS = Table("webhooks", WebhookRow)


def in_workspace(db: Db, workspace_id: str) -> list[WebhookRow]:
    return WEBHOOKS.all(db, "WHERE workspace_id = ? ORDER BY rowid", workspace_id)


def announced_online(db: Db) -> list[str]:
    return [address_id for (address_id,) in db.rows("SELECT address_id FROM announced_online")]


def set_announced(address_id: str, online: bool) -> Write:
    if online:
        return Write("INSERT OR IGNORE INTO announced_online VALUES (?)", (address_id,))
    return Write("DELETE FROM announced_online WHERE address_id = ?", (address_id,))
