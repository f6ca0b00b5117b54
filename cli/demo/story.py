"""One run, told from the node's own live events, and more runs to watch afterwards."""

from contextlib import aclosing, suppress
from itertools import cycle, islice
from typing import TypeVar

import click
import httpx
import trio

from posthouse.cli.demo.cast import PRICES_UC, You
from posthouse.cli.demo.model import MODEL
from posthouse.cli.tasks import cost_of, receipt_line
from posthouse.providers.sse import read_events
from posthouse.routes.tasks.send import Sent
from posthouse.wire.a2a.states import TERMINAL
from posthouse.wire.activity import Entry, EntryKind, RunDetail
from posthouse.wire.codec import decode
from posthouse.wire.ledger.money import UC_PER_CREDIT, credits_of
from posthouse.wire.settings import MIB
from posthouse.wire.tasks.inbox import TaskDetail
from posthouse.wire.tasks.questions import NODE

Reply = TypeVar("Reply")

TIGHT_BUDGET_UC, AMPLE_BUDGET_UC = 5 * UC_PER_CREDIT, 20 * UC_PER_CREDIT
TOPICS = ("Tide tables", "Night trains", "Sourdough", "Glass sponges", "Paper maps", "Carrier pigeons")
# An hour's worth, which the editor's credit covers.
LATER_RUNS, BETWEEN_RUNS_S = 720, 5


class Story:
    def __init__(self, http: httpx.AsyncClient, url: str, you: You) -> None:
        self._http, self._url = http, url
        self._with_key = {"Authorization": f"Bearer {you.key}"}
        self._in_person = {"Cookie": f"a2a_session={you.session}"}

    async def tell(self) -> None:
        prices = " and ".join(
            f"@{handle} charges up to {credits_of(price_uc)}" for handle, price_uc in PRICES_UC.items()
        )
        click.echo(f"{prices}.\n@editor writes with {MODEL}, which is a script and not a real model.\n")
        click.secho(f"You ask @editor for an article, with a budget of {credits_of(TIGHT_BUDGET_UC)}.", bold=True)
        run_id = await self._commission("Lighthouses", TIGHT_BUDGET_UC)
        from_the_start = self._with_key | {"Last-Event-ID": "0"}
        async with (
            self._http.stream("GET", f"{self._url}/api/events", headers=from_the_start) as response,
            aclosing(read_events(response.raise_for_status().aiter_bytes(), MIB)) as events,
        ):
            async for data in events:
                entry = decode(data, Entry)
                if entry.task_id == run_id and entry.state in TERMINAL:
                    break
                await self._narrate(entry)
        await self._print_receipts(run_id)

    async def keep_busy(self) -> None:
        """The first of these goes over its budget too, and is left for the person to decide."""
        await self._commission("Deep-sea cables", TIGHT_BUDGET_UC)
        for topic in islice(cycle(TOPICS), LATER_RUNS):
            with suppress(httpx.HTTPError):  # The person may have deleted the editor, or revoked the key.
                await self._commission(topic, AMPLE_BUDGET_UC)
            await trio.sleep(BETWEEN_RUNS_S)

    async def _narrate(self, entry: Entry) -> None:
        if entry.kind in (EntryKind.HOLD, EntryKind.CHARGE, EntryKind.RELEASE):
            is_call = entry.summary.startswith(MODEL)
            payer = f"@{entry.recipient} ->" if is_call else f"@{entry.sender} -> @{entry.recipient}:"
            click.echo(f"  {payer} {entry.summary}")
        elif entry.kind == EntryKind.INPUT and entry.sender == NODE:
            approval = await self._get(f"/api/tasks/{entry.task_id}", TaskDetail)
            click.secho("Your inbox has an approval:", bold=True)
            for line in (approval.question or "").splitlines()[:2]:
                click.echo(f"  {line}")
            click.secho("You approve. (The demo does it, with your session.)", bold=True)
            url = f"{self._url}/api/tasks/{approval.id}/answer"
            (await self._http.post(url, json={"decision": "approve"}, headers=self._in_person)).raise_for_status()

    async def _print_receipts(self, run_id: str) -> None:
        detail = await self._get(f"/api/runs/{run_id}", RunDetail)
        click.secho(f"The run is {detail.run.status}, and cost {cost_of(detail.run.cost)}.", bold=True)
        for task in detail.tasks:
            if receipt := receipt_line((await self._get(f"/api/tasks/{task.id}", TaskDetail)).task):
                click.echo(f"  @{task.recipient:<12} {receipt}")

    async def _commission(self, topic: str, budget_uc: int) -> str:
        body = {"to": "editor", "text": topic, "budgetUc": str(budget_uc)}
        response = await self._http.post(f"{self._url}/api/send", json=body, headers=self._with_key)
        task = decode(response.raise_for_status().content, Sent).result.task
        assert task is not None
        return task.id

    async def _get(self, path: str, reply_type: type[Reply]) -> Reply:
        response = await self._http.get(self._url + path, headers=self._with_key)
        return decode(response.raise_for_status().content, reply_type)
