"""Push notification configs."""

from posthouse.wire.a2a.proto import Id, Proto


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
    page_size: int = 0
    page_token: str = ""
    tenant: str = ""


class PushConfigPage(Proto):
    configs: list[PushConfig]
    next_page_token: str
