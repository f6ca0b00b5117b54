"""A task's push configs, which its own actor changes, and the deliveries that its events cause."""

import re
from collections.abc import Collection

from posthouse.actors.delivery import Deliveries
from posthouse.actors.tasks.messages import AddressCall
from posthouse.actors.tasks.observers import TaskObserver
from posthouse.actors.tasks.push.courier import EventReference, PushCourier, PushTarget
from posthouse.actors.tasks.task import TaskActor
from posthouse.providers.outbound import Outbound
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import push, tasks
from posthouse.storage.tasks.tasks import EventKind, TaskEvent, TaskRow
from posthouse.storage.vault import Vault
from posthouse.wire.a2a.push import PushAuthentication, PushConfig
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.codec import encode
from posthouse.wire.errors import Invalid
from posthouse.wire.ids import as_uuid

MAX_CONFIGS = 10
MAX_HEADER_LENGTH = 8192
_SCHEME = re.compile(r"[\w.+-]{1,64}", re.ASCII)


class Pusher(TaskObserver):
    def __init__(self, db: Reader, vault: Vault, outbound: Outbound, deliveries: Deliveries) -> None:
        self._db, self._vault, self._outbound, self._deliveries = db, vault, outbound, deliveries

    def check(self, call: AddressCall, request: SendRequest) -> None:
        if given := request.configuration.task_push_notification_config:
            config = self._cleaned(given)
            if request.message.task_id and (row := tasks.by_id(self._db, request.message.task_id)):
                _check_room(self.stored(row), push.endpoint_id(row.number, config.id))

    def received(self, task: TaskActor, call: AddressCall, request: SendRequest, change: Change) -> None:
        if given := request.configuration.task_push_notification_config:
            self._save(task, call, self._cleaned(given), change)

    def repeated(self, task: TaskActor, call: AddressCall, request: SendRequest, change: Change) -> None:
        """An agent that runs again sends the same child with a new URL to hear at."""
        given = request.configuration.task_push_notification_config
        if given and push.endpoint_id(task.row.number, self._cleaned(given).id) not in task.memo(self._targets):
            self.add(task, call, given, change)

    def appended(self, task: TaskActor, event: TaskEvent, change: Change) -> None:
        if event.kind is EventKind.MESSAGE or not (targets := task.memo(self._targets)):
            return
        notice = encode(EventReference.of(event))
        for endpoint_id, target in targets.items():
            # A whole task for each chunk would cost the square of the output.
            if not (target.whole_tasks and event.kind is EventKind.ARTIFACT):
                self._deliveries.deliver(change, endpoint_id, event.kind, notice, str(event.seq))

    def add(self, task: TaskActor, call: AddressCall, given: PushConfig, change: Change) -> PushConfig:
        config = self._cleaned(given)
        _check_room(task.memo(self._targets), push.endpoint_id(task.row.number, config.id))
        self._save(task, call, config, change)
        return config

    def remove(self, task: TaskActor, config_id: str, change: Change) -> None:
        endpoint_id = push.endpoint_id(task.row.number, config_id)
        if task.memo(self._targets).pop(endpoint_id, None):
            self._deliveries.remove(change, endpoint_id)

    def stored(self, row: TaskRow) -> dict[str, PushTarget]:
        """By endpoint id, oldest first."""
        return {one.id: self._deliveries.target(one, PushCourier) for one in push.endpoints(self._db, row.number)}

    def _targets(self, task: TaskActor) -> dict[str, PushTarget]:
        return {} if task.is_new else self.stored(task.row)

    def _save(self, task: TaskActor, call: AddressCall, config: PushConfig, change: Change) -> None:
        config.task_id = task.row.id
        endpoint_id = push.endpoint_id(task.row.number, config.id)
        target = task.memo(self._targets)[endpoint_id] = PushTarget(config, whole_tasks=call.version == "0.3")
        self._deliveries.save_endpoint(change, endpoint_id, PushCourier, target)

    def _cleaned(self, given: PushConfig) -> PushConfig:
        url = self._outbound.check_url(given.url)
        # Without an id a config is named after its URL, so that a retry does not add a second one.
        config_id = given.id or as_uuid(self._vault.mac("push config", url.encode()))
        config = PushConfig(url, config_id, token=_header_value(given.token, "token"))
        if given.authentication is not None:
            scheme = given.authentication.scheme.strip()
            if not _SCHEME.fullmatch(scheme):
                raise Invalid("`authentication.scheme` is one word, such as Bearer")
            credentials = _header_value(given.authentication.credentials, "authentication.credentials")
            config.authentication = PushAuthentication(scheme, credentials)
        return config


def _header_value(typed: str, field: str) -> str:
    value = typed.strip()
    if len(value) > MAX_HEADER_LENGTH or not (value.isascii() and value.isprintable()):
        raise Invalid(f"`{field}` is sent as a header, so it is at most {MAX_HEADER_LENGTH} printable ASCII characters")
    return value


def _check_room(endpoint_ids: Collection[str], wanted: str) -> None:
    if wanted not in endpoint_ids and len(endpoint_ids) >= MAX_CONFIGS:
        raise Invalid(f"a task has at most {MAX_CONFIGS} push notification configs")


class SetPushConfig(ActorMessage[PushConfig]):
    pusher: Pusher
    call: AddressCall
    config: PushConfig


class DeletePushConfig(ActorMessage[None]):
    pusher: Pusher
    config_id: str


@handler
def set_push_config(task: TaskActor, message: SetPushConfig, change: Change) -> PushConfig:
    task.require()
    return message.pusher.add(task, message.call, message.config, change)


@handler
def delete_push_config(task: TaskActor, message: DeletePushConfig, change: Change) -> None:
    task.require()
    message.pusher.remove(task, message.config_id, change)
