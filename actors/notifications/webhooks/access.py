"""Whose a webhook is. Its routes are for admins."""

from posthouse.storage.notifications.webhooks import WEBHOOKS, WebhookRow
from posthouse.storage.reader import Db
from posthouse.wire.errors import NotFound


def own_webhook(db: Db, workspace_id: str, webhook_id: str) -> WebhookRow:
    """Another workspace's looks missing."""
    webhook = WEBHOOKS.get(db, webhook_id)
    if webhook is None or webhook.workspace_id != workspace_id:
        raise NotFound("no such webhook")
    return webhook
