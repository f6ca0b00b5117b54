"""List the tasks that wait for someone, oldest first."""

import click

from posthouse.cli.api import Api, with_api
from posthouse.cli.listing import Listing, limit_option
from posthouse.cli.tasks import at
from posthouse.cli.terminal import ago, json_option
from posthouse.wire.tasks.inbox import WaitView


def _row(waiting: WaitView) -> list[str]:
    who = ", ".join(at(handle) for handle in (waiting.who, waiting.escalated_to) if handle)
    return [waiting.task.id, who, at(waiting.asker), ago(waiting.since), waiting.task.question or waiting.task.title]


@click.command()
@click.option("--mine", is_flag=True, help="Only those that wait for you.")
@limit_option(200)
@json_option
@with_api
def command(api: Api, mine: bool, limit: int, as_json: bool) -> None:
    listing = Listing(api, "/api/waiting", "waiting", {"mine": 1 if mine else None}, limit)
    listing.show(as_json, WaitView, ["TASK", "WAITS FOR", "ASKED BY", "SINCE", "QUESTION"], _row, "Nothing waits.")
