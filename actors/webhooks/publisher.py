"""Hands an event to the webhooks that chose it."""

from collections.abc import Iterable
from functools import lru_cache, partial

from posthouse.actors.delivery.deliveries import Deliveries
from posthouse.runtime.change import Change
from posthouse.storage import webhooks
from posthouse.storage.people import WORKSPACES
from posthouse.storage.reader import Reader
from posthouse.storage.webhooks import WebhookRow
from posthouse.wire.codec import encode, timestamp
from posthouse.wire.ids import new_id
from posthouse.wire.webhooks import PING, EventData, EventType, WebhookEvent

MAX_REMEMBERED_WORKSPACES = 20_000


class Publisher:
    def __init__(self, db: Reader, deliveries: Deliveries) -> None:
        self._db, self._deliveries = db, deliveries
        # Remembered, so that a workspace without webhooks costs its tasks no read.
        self._in_workspace = lru_cache(MAX_REMEMBERED_WORKSPACES)(partial(webhooks.in_workspace, db))

    def subscribers(self, event: EventType, *workspace_ids: str | None) -> list[WebhookRow]:
        return [
            webhook
            for workspace_id in set(workspace_ids)
            if workspace_id is not None
            for webhook in self._in_workspace(workspace_id)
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

    def forget(self) -> None:
        self._in_workspace.cache_clear()
