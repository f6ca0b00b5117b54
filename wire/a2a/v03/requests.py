"""The parameters of A2A 0.3's methods. Those of getting, cancelling and resubscribing are spelled as in 1.0."""

from typing import Annotated, Self

import msgspec
from msgspec import Meta

from posthouse.wire.a2a import push, types
from posthouse.wire.a2a.proto import Id, Metadata, Proto, RequiredId
from posthouse.wire.a2a.v03.types import Message

# By their names in 1.0. There is no listing of tasks.
METHOD_NAMES = {
    "SendMessage": "message/send",
    "SendStreamingMessage": "message/stream",
    "GetTask": "tasks/get",
    "CancelTask": "tasks/cancel",
    "SubscribeToTask": "tasks/resubscribe",
    "CreateTaskPushNotificationConfig": "tasks/pushNotificationConfig/set",
    "GetTaskPushNotificationConfig": "tasks/pushNotificationConfig/get",
    "ListTaskPushNotificationConfigs": "tasks/pushNotificationConfig/list",
    "DeleteTaskPushNotificationConfig": "tasks/pushNotificationConfig/delete",
    "GetExtendedAgentCard": "agent/getAuthenticatedExtendedCard",
}


class PushAuthentication(Proto):
    schemes: Annotated[list[str], Meta(min_length=1)]
    credentials: str = ""


class PushTarget(Proto):
    url: str
    id: Id = ""
    token: str = ""
    authentication: PushAuthentication | None = None

    @classmethod
    def of(cls, config: push.PushConfig) -> Self:
        given = config.authentication
        return cls(
            config.url,
            config.id,
            config.token,
            PushAuthentication([given.scheme], given.credentials) if given else None,
        )

    def current(self, task_id: str = "") -> push.PushConfig:
        given = self.authentication
        authentication = push.PushAuthentication(given.schemes[0], given.credentials) if given else None
        return push.PushConfig(self.url, self.id, task_id, self.token, authentication)


class PushConfig(Proto):
    task_id: RequiredId
    push_notification_config: PushTarget

    @classmethod
    def of(cls, config: push.PushConfig) -> Self:
        return cls(config.task_id, PushTarget.of(config))

    def current(self) -> push.PushConfig:
        return self.push_notification_config.current(self.task_id)


class PushConfigRequest(Proto):
    """The parameters of getting and of deleting a config. Getting need not say which."""

    id: RequiredId
    push_notification_config_id: Id = ""

    def current(self) -> push.PushConfigRequest:
        return push.PushConfigRequest(self.id, self.push_notification_config_id)


class PushListRequest(Proto):
    id: RequiredId

    def current(self) -> push.PushListRequest:
        return push.PushListRequest(self.id)


class Configuration(Proto):
    # Written even when empty, which means any: before 0.3 it was required, and some servers still insist.
    accepted_output_modes: list[str] | None = None
    history_length: types.HistoryLength | None = None
    blocking: bool | None = None
    push_notification_config: PushTarget | None = None


class SendRequest(Proto):
    message: Message
    configuration: Configuration = msgspec.field(default_factory=Configuration)
    metadata: Metadata = {}

    @classmethod
    def of(cls, request: types.SendRequest) -> Self:
        given = request.configuration
        target = PushTarget.of(config) if (config := given.task_push_notification_config) else None
        blocking = not given.return_immediately
        configuration = Configuration(given.accepted_output_modes, given.history_length, blocking, target)
        return cls(Message.of(request.message), configuration, request.metadata)

    def current(self) -> types.SendRequest:
        given = self.configuration
        config = target.current() if (target := given.push_notification_config) else None
        at_once = given.blocking is False
        configuration = types.Configuration(given.accepted_output_modes or [], given.history_length, at_once, config)
        return types.SendRequest(self.message.current(), configuration, self.metadata)
