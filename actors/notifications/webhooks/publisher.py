"""Hands an event to the webhooks that chose it."""

from collections.abc import Iterable
from functools import partial

from posthouse.actors.delivery import Deliveries
from posthouse.runtime.change import Change
from posthouse.storage.cache import Cache, RowChanges
from posthouse.storage.identity.people import WORKSPACES
from posthouse.storage.notifications import webhooks
from posthouse.storage.notifications.webhooks import WebhookRow
from posthouse.storage.reader import Reader
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.ids import new_id
from posthouse.wire.notifications.webhooks import PING, EventData, EventType, WebhookEvent


class Publisher:
    def __init__(self, db: Reader, changes: RowChanges, deliveries: Deliveries) -> None:
        self._db, self._deliveries = db, deliveries
        # Cached, so that a workspace without webhooks costs its tasks no read.
        self._in_workspace = Cache(changes, partial(webhooks.in_workspace, db))

    def subscribers(self, event: EventType, *workspace_ids: str | None) -> list[WebhookRow]:
        return [
            webhook
            for workspace_id in set(workspace_ids)
            if workspace_id is not None
            for webhook in self._in_workspace[workspace_id]
            if event in webhook.events.split()
        ]

    def publish(self, change: Change, subscribers: Iterable[WebhookRow], event: str, data: EventData) -> str:
        """Returns the event's id, which all of its subscribers see."""
        event_id = new_id("evt")
        for webhook in subscribers:
            workspace = WORKSPACES.get(self._db, webhook.workspace_id)
            assert workspace is not None
            body = encode(WebhookEvent(event_id, event, timestamp(change.now_ms), workspace.slug, data))
            self._deliveries.deliver(change, webhook.id, event, body, event_id, test=event == PING)
        return event_id
