"""Calls as the operator lists and refunds them."""

from posthouse.actors.ledger import RefundCall
from posthouse.runtime.system import ActorSystem
from posthouse.storage import gateway
from posthouse.storage.gateway import GATEWAY_CALLS, GatewayCallRow
from posthouse.storage.reader import Reader
from posthouse.wire.codec import timestamp
from posthouse.wire.errors import NotFound
from posthouse.wire.gateway import GatewayCallList, GatewayCallView


def call_view(row: GatewayCallRow) -> GatewayCallView:
    return GatewayCallView(
        id=row.id,
        agent_id=row.account_id,
        service=row.service,
        model=row.model,
        task_id=row.task_id,
        created_at=timestamp(row.created_ms),
        duration_ms=None if row.ended_ms is None else max(0, row.ended_ms - row.created_ms),
        cost_uc=str(row.cost_uc),
        charged_uc=str(row.charged_uc),
        refunded_uc=str(row.refunded_uc),
        input_tokens=row.input_tokens,
        cache_read_tokens=row.cache_read_tokens,
        cache_write_tokens=row.cache_write_tokens,
        output_tokens=row.output_tokens,
        reasoning_tokens=row.reasoning_tokens,
        estimated=row.estimated,
        output_cap=row.lowered_cap,
    )


class GatewayRecords:
    def __init__(self, system: ActorSystem, db: Reader) -> None:
        self._system, self._db = system, db

    async def latest(self, only_estimated: bool, limit: int) -> GatewayCallList:
        return GatewayCallList(list(map(call_view, await self._db.run(gateway.latest_calls, only_estimated, limit))))

    async def refund(self, call_id: str) -> GatewayCallView:
        if (row := GATEWAY_CALLS.get(self._db, call_id.strip())) is None:
            raise NotFound("no such call")
        return call_view(await self._system.ask(row.account_id, RefundCall(row.id)))
