"""Counting a request's purchase, such as a voucher or a service call, against the budgets of its run."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from posthouse.actors.access.tasks import may_delegate_from
from posthouse.actors.budgets.messages import ReserveForRequest, keeper_of, under_budgets
from posthouse.actors.credits.orders import EndRequest
from posthouse.runtime.errors import NoAnswer
from posthouse.runtime.system import ActorSystem
from posthouse.storage import tasks
from posthouse.storage.reader import Reader
from posthouse.wire.credits.spending import Cover
from posthouse.wire.identity import Principal


class Covers:
    def __init__(self, system: ActorSystem, db: Reader) -> None:
        self._system, self._db = system, db

    @asynccontextmanager
    async def of(self, caller: Principal, task_id: str, amount_uc: int) -> AsyncIterator[Cover]:
        """Reserves the amount while the block asks the caller's account to hold it. What that does not take returns.

        `task_id` is the request's `Lagrange-Task`. As for tasks, one that was not sent to the caller counts as none.
        """
        task = tasks.by_id(self._db, task_id.strip()) if task_id else None
        if task is None or not may_delegate_from(caller, task):
            yield Cover()
            return
        cover = under_budgets(self._db, Cover(task.id), task, caller.workspace_id, secrets.token_hex(12))
        if cover.reservation is None:
            yield cover
            return
        try:
            reserving = ReserveForRequest(task.address_id, cover, amount_uc)
            yield await self._system.ask(keeper_of(cover.reservation), reserving)
        finally:
            with suppress(NoAnswer):  # The keeper's timer then does the same.
                await self._system.ask(task.address_id, EndRequest(cover.reservation))
