"""Push notification configs."""

from typing import Annotated

from msgspec import Meta

from posthouse.wire.a2a.errors import TaskNotFound
from posthouse.wire.a2a.proto import Id, Proto

TOKEN_HEADER = "X-A2A-Notification-Token"


class PushConfigNotFound(TaskNotFound):
    """A2A gives a missing config the code of a missing task."""

    def __init__(self) -> None:
        self.args = ("the task has no such push notification config",)


class PushAuthentication(Proto):
    scheme: str
    credentials: str = ""


class PushConfig(Proto):
    url: str
    id: Id = ""
    task_id: Id = ""
    token: str = ""
    authentication: PushAuthentication | None = None
    tenant: str = ""


class PushConfigRequest(Proto):
    """The parameters of getting and of deleting a config."""

    task_id: Id
    id: Id
    tenant: str = ""


class PushListRequest(Proto):
    task_id: Id
    page_size: Annotated[int, Meta(ge=0)] = 0
    page_token: str = ""
    tenant: str = ""


class PushConfigPage(Proto):
    configs: list[PushConfig]
    next_page_token: str
