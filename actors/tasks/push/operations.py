"""The four operations on push configs, behind every binding. Only a task's sender finds the task."""

from posthouse.actors.tasks.access import check_may_act
from posthouse.actors.tasks.messages import AddressCall
from posthouse.actors.tasks.operations import Tasks
from posthouse.actors.tasks.push.configs import MAX_CONFIGS, DeletePushConfig, Pusher, SetPushConfig
from posthouse.runtime.system import ActorSystem
from posthouse.wire.a2a.push import PushConfig, PushConfigNotFound, PushConfigPage, PushConfigRequest, PushListRequest
from posthouse.wire.errors import Invalid


class PushConfigs:
    def __init__(self, system: ActorSystem, tasks: Tasks, pusher: Pusher) -> None:
        self._system, self._tasks, self._pusher = system, tasks, pusher

    async def create(self, call: AddressCall, config: PushConfig) -> PushConfig:
        """Replaces the task's config of the same id."""
        if not config.task_id:
            raise Invalid("`taskId` is required")
        return await self._system.ask(
            self._task_to_change(call, config.task_id), SetPushConfig(self._pusher, call, config)
        )

    async def get(self, call: AddressCall, request: PushConfigRequest) -> PushConfig:
        """A2A 0.3 lets a caller name no config, which means the first."""
        for config in self._configs(call, request.task_id):
            if request.id in ("", config.id):
                return config
        raise PushConfigNotFound

    async def page(self, call: AddressCall, request: PushListRequest) -> PushConfigPage:
        configs = self._configs(call, request.task_id)
        ids = [config.id for config in configs]
        if request.page_token and request.page_token not in ids:
            raise Invalid("`pageToken` is not one that this node issued, or its config has been deleted")
        start = ids.index(request.page_token) if request.page_token else 0
        end = start + (request.page_size or MAX_CONFIGS)
        return PushConfigPage(configs[start:end], ids[end] if end < len(ids) else "")

    async def delete(self, call: AddressCall, request: PushConfigRequest) -> None:
        await self._system.ask(self._task_to_change(call, request.task_id), DeletePushConfig(self._pusher, request.id))

    def _configs(self, call: AddressCall, task_id: str) -> list[PushConfig]:
        return [target.config for target in self._pusher.stored(self._tasks.find(call, task_id)).values()]

    def _task_to_change(self, call: AddressCall, task_id: str) -> str:
        row = self._tasks.find(call, task_id)
        check_may_act(call.caller)
        return row.id
