"""Workspaces' webhooks."""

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
