"""Services that the operator has added, and their calls. The columns are in migrations/0002/46-gateway.sql."""

from collections.abc import Iterator

from posthouse.storage.reader import Db
from posthouse.storage.table import Row, Table
from posthouse.wire.gateway import CALL_PREFIX, ServiceFormat
from posthouse.wire.spans import DAY_MS

# Ends the id of the second hold, which takes what a provider billed beyond the first.
EXCESS_SUFFIX = "x"


class GatewayServiceRow(Row):
    name: str
    format: ServiceFormat
    url: str
    key_header: str
    sealed_key: bytes
    prices: str
    updated_ms: int


class GatewayCallRow(Row, gc=False):
    id: str
    account_id: str
    service: str
    model: str
    task_id: str | None
    created_ms: int
    lowered_cap: int | None
    ended_ms: int | None = None
    cost_uc: int = 0
    charged_uc: int = 0
    refunded_uc: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False


GATEWAY_SERVICES = Table("gateway_services", GatewayServiceRow)
GATEWAY_CALLS = Table("gateway_calls", GatewayCallRow)
CALL_OUTCOME = GatewayCallRow.__struct_fields__[GatewayCallRow.__struct_fields__.index("ended_ms") :]

_OPEN = "INDEXED BY gateway_calls_open WHERE ended_ms IS NULL"


def all_services(db: Db) -> list[GatewayServiceRow]:
    return GATEWAY_SERVICES.all(db, "ORDER BY name")


def open_calls(db: Db, account_id: str) -> list[GatewayCallRow]:
    return GATEWAY_CALLS.all(db, f"{_OPEN} AND account_id = ?", account_id)


def all_open_calls(db: Db) -> list[GatewayCallRow]:
    return GATEWAY_CALLS.all(db, _OPEN)


def latest_calls(db: Db, only_estimated: bool, limit: int) -> list[GatewayCallRow]:
    return GATEWAY_CALLS.all(db, "WHERE estimated >= ? ORDER BY id DESC LIMIT ?", only_estimated, limit)


class DayUsage(Row):
    day_ms: int
    account_id: str
    service: str
    model: str
    calls: int
    estimated_calls: int
    input_tokens: int
    output_tokens: int
    cost_uc: int


def usage_by_day(db: Db, owner_id: str, since_ms: int) -> list[DayUsage]:
    """Ids rise with time, so the days are a range of the table and need no index."""
    rows = db.rows(
        "SELECT created_ms / ?3 * ?3, account_id, service, model, count(*), sum(estimated), sum(input_tokens),"
        " sum(output_tokens), sum(cost_uc - refunded_uc) FROM gateway_calls"
        " WHERE id >= ?2 AND ended_ms IS NOT NULL AND account_id IN (SELECT id FROM addresses WHERE owner_id = ?1)"
        " GROUP BY 1, 2, 3, 4 ORDER BY 1 DESC, 9 DESC",
        owner_id, f"{CALL_PREFIX}_{since_ms:012x}", DAY_MS,
    )  # fmt: skip
    return [DayUsage(*row) for row in rows]


_CALLS_AGAINST_HOLDS = f"""
SELECT calls.id FROM gateway_calls AS calls
LEFT JOIN holds ON holds.id = calls.id LEFT JOIN holds AS excess ON excess.id = calls.id || '{EXCESS_SUFFIX}'
WHERE (
    holds.account_id = calls.account_id AND holds.welcome_uc = 0 AND (holds.status = 'held') = (ended_ms IS NULL)
    AND charged_uc = holds.captured_uc + ifnull(excess.captured_uc, 0) AND charged_uc <= cost_uc
    AND holds.captured_uc = min(cost_uc, holds.granted_uc + holds.paid_uc)
    AND calls.refunded_uc = holds.refunded_uc + ifnull(excess.refunded_uc, 0)
) IS NOT 1
"""

_HOLDS_WITHOUT_CALL = f"""
SELECT id FROM holds WHERE id GLOB '{CALL_PREFIX}_*'
AND rtrim(id, '{EXCESS_SUFFIX}') NOT IN (SELECT id FROM gateway_calls)
"""


def problems(db: Db) -> Iterator[str]:
    for (call_id,) in db.rows(_CALLS_AGAINST_HOLDS):
        yield f"call {call_id} disagrees with its hold"
    for (hold_id,) in db.rows(_HOLDS_WITHOUT_CALL):
        yield f"hold {hold_id} has no call"
