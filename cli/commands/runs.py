"""List and search runs, newest first."""

import click

from posthouse.cli import tasks
from posthouse.cli.api import Api, with_api
from posthouse.cli.listing import Listing, limit_option
from posthouse.cli.tasks import at, cost_of
from posthouse.cli.terminal import ago, json_option
from posthouse.wire.activity import Run, RunStatus
from posthouse.wire.ids import fold_handle


def _row(run: Run) -> list[str]:
    return [
        run.id,
        tasks.run_status(run),
        at(run.starter),
        at(run.recipient),
        ago(run.started_at),
        cost_of(run.cost),
        run.title,
    ]


@click.command()
@click.option("-q", "--query", metavar="TEXT", help="Words to search for.")
@click.option("--status", type=click.Choice([status.value for status in RunStatus], case_sensitive=False))
@click.option("--participant", type=fold_handle, metavar="@HANDLE", help="Only runs that this address is in.")
@click.option("--waiting-on", type=fold_handle, metavar="@HANDLE", help="Only runs that wait for this address.")
@click.option("--failures", is_flag=True, help="Only runs that have failed, or have a failed task below the first.")
@click.option("--archived", is_flag=True, help="List the archive instead.")
@limit_option(20)
@json_option
@with_api
def command(
    api: Api,
    query: str | None,
    status: str | None,
    participant: str | None,
    waiting_on: str | None,
    failures: bool,
    archived: bool,
    limit: int,
    as_json: bool,
) -> None:
    filters = {"q": query, "status": status, "participant": participant, "waitingOn": waiting_on}
    listing = Listing(
        api, "/api/runs", "runs", filters | {"failures": failures or None, "archived": archived or None}, limit
    )
    listing.show(as_json, Run, ["RUN", "STATUS", "FROM", "TO", "STARTED", "COST", "TITLE"], _row, "No runs.")
