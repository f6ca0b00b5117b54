"""What the bot says about runs and waiting tasks. It only reads."""

from datetime import datetime

import msgspec

from posthouse.actors.activity import RunHistory
from posthouse.actors.notifications.wording import one_line
from posthouse.runtime.clock import Clock
from posthouse.storage.activity.run_search import RunFilter
from posthouse.storage.identity import people
from posthouse.storage.notifications.notifications import BOTS
from posthouse.storage.reader import Reader
from posthouse.storage.tasks import waits
from posthouse.wire.a2a.states import State
from posthouse.wire.activity import Run
from posthouse.wire.notifications.notices import Notice
from posthouse.wire.paging import NEWEST
from posthouse.wire.spans import span

LISTED = 10
COUNTED = 100
LINE_LENGTH = 200


class SituationReport(msgspec.Struct):
    """What the bot shows of an agent's situation report."""

    headline: str = ""
    notice: str = ""
    outcome: str = ""

    @classmethod
    def read(cls, data: msgspec.Raw) -> "SituationReport":
        try:
            fields = msgspec.json.decode(data, type=dict[str, object])
        except msgspec.DecodeError:
            return cls()
        return cls(*(value if isinstance(value := fields.get(name), str) else "" for name in cls.__struct_fields__))


class RunSummaries:
    """The commands give lines of plain text."""

    def __init__(self, db: Reader, history: RunHistory, clock: Clock) -> None:
        self._db, self._history, self._clock = db, history, clock

    async def status(self, person_id: str) -> list[str]:
        count = len(await self._db.run(waits.for_person, person_id, COUNTED))
        lines = [f"Waiting for you: {count}{' or more' if count == COUNTED else ''}"]
        if bot := BOTS.get(self._db, person_id):
            muted_s = (bot.muted_until_ms - self._clock.now_ms()) / 1000
            lines += [f"Level: {bot.level}", f"Muted for another {span(muted_s)}" if muted_s > 0 else "Not muted"]
        return lines

    async def waiting(self, person_id: str) -> list[str]:
        found, now_ms = await self._db.run(waits.for_person, person_id, LISTED + 1), self._clock.now_ms()
        lines = [
            one_line(f"• @{wait.asker}, {span((now_ms - wait.since_ms) / 1000)} ago: {wait.question.text}", LINE_LENGTH)
            for wait in found[:LISTED]
        ]
        return lines + ["More are in your inbox."] * (len(found) > LISTED) or ["Nothing waits for you."]

    async def runs(self, person_id: str) -> list[str]:
        runs: list[Run] = []
        for workspace_id in people.workspace_ids(self._db, person_id):
            runs += (await self._history.runs(RunFilter(workspace_id, False, None, "", "", None), NEWEST, LISTED)).runs
        # Two of the person's workspaces can see the same run.
        newest = sorted({run.id: run for run in runs}.values(), key=lambda run: run.started_at, reverse=True)
        lines = [one_line(f"• {run.status}, @{run.recipient}: {run.title}", LINE_LENGTH) for run in newest[:LISTED]]
        return lines or ["There are no runs yet."]

    async def ended_run(self, workspace_id: str, task_id: str) -> Notice:
        detail = await self._history.run(workspace_id, task_id)
        run, report = detail.run, SituationReport.read(detail.report)
        took = datetime.fromisoformat(run.updated_at) - datetime.fromisoformat(run.started_at)
        facts = [span(took.total_seconds()), *(f"{amount} {currency}" for currency, amount in run.cost.items())]
        ending = "finished" if run.state is State.COMPLETED else f"ended as {run.state.label}"
        text = "\n".join(filter(None, (run.title, report.headline, report.outcome or run.outcome)))
        return Notice(f"Your run with @{run.recipient} {ending} ({', '.join(facts)})", text)


READINGS = {"status": RunSummaries.status, "waiting": RunSummaries.waiting, "runs": RunSummaries.runs}
