"""What an owner's accounts have spent on models and APIs."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from quart import Response
from quart_trio.wrappers import TrioResponse

from posthouse.actors.identity import PERSON, AddressBook
from posthouse.actors.ledger import CreditAccess
from posthouse.routes.http.endpoints import Media, Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.routes.ledger.history import csv_lines
from posthouse.runtime.clock import Clock
from posthouse.storage import gateway
from posthouse.storage.identity.addresses import Address
from posthouse.storage.reader import Reader
from posthouse.wire.codec import Shape, timestamp
from posthouse.wire.identity.principals import Principal
from posthouse.wire.ledger.ledger import day_start
from posthouse.wire.ledger.money import Uc
from posthouse.wire.spans import DAY_MS

routes = Routes(V1, tag="credits.reports")


class ModelSpendingQuery(Shape):
    days: Annotated[int, Meta(ge=1, le=366)] = 30
    format: Literal["json", "csv"] = "json"


class ModelSpendingRow(Shape):
    """No field can start with a character that a spreadsheet takes for a formula."""

    day: str
    agent_id: str
    handle: str
    service: str
    model: str
    calls: int
    estimated_calls: int
    input_tokens: int
    output_tokens: int
    cost_uc: Uc


class ModelSpending(Shape):
    rows: list[ModelSpendingRow]


@routes.get("/v1/owner/model-spending", allow=PERSON, reply=(ModelSpending, Media("text/csv")))
async def read_model_spending(
    query: ModelSpendingQuery, caller: Principal, access: CreditAccess, db: Reader, book: AddressBook, clock: Clock
) -> ModelSpending | Response:
    """The calls of the caller's accounts by UTC day, agent and model, newest first. Refunds are taken off."""
    assert caller.person_id is not None
    since_ms = day_start(clock.now_ms()) - (query.days - 1) * DAY_MS
    found = await db.run(gateway.usage_by_day, caller.person_id, since_ms)
    owned_in = access.owned_in(caller)
    rows = [_row(usage, address) for usage in found if (address := book.get(usage.account_id)).workspace_id in owned_in]
    if query.format == "json":
        return ModelSpending(rows)
    text = csv_lines([ModelSpendingRow.__struct_encode_fields__, *map(msgspec.structs.astuple, rows)])
    headers = {"Content-Disposition": 'attachment; filename="model-spending.csv"'}
    return TrioResponse(text, headers=headers, mimetype="text/csv")


def _row(usage: gateway.DayUsage, address: Address) -> ModelSpendingRow:
    day, counts = (
        timestamp(usage.day_ms)[:10],
        (usage.calls, usage.estimated_calls, usage.input_tokens, usage.output_tokens),
    )
    return ModelSpendingRow(day, address.id, address.handle, usage.service, usage.model, *counts, str(usage.cost_uc))
