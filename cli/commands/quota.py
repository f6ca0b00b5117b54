"""Show or set a workspace's quotas (operator)."""

import re
from pathlib import Path

import click
from msgspec import UNSET, UnsetType

from posthouse.cli.operator import ask_node
from posthouse.cli.settings import data_option
from posthouse.cli.terminal import json_option, print_json, print_table
from posthouse.wire.operator.commands import QuotaRequest, Quotas


def _quota(text: str | None) -> int | UnsetType | None:
    if text is None:
        return UNSET
    if text.strip().lower() == "none":
        return None
    if not re.fullmatch(r"\s*[0-9]{1,9}\s*", text):
        raise click.BadParameter(f"a quota is a whole number of at most 9 digits, or `none`, not {text!r}")
    return int(text)


@click.command()
@click.argument("workspace")
@click.option("--addresses", metavar="N|none", help="Agents' addresses.")
@click.option("--members", metavar="N|none", help="People.")
@click.option("--tasks-per-minute", metavar="N|none", help="New tasks that its people and agents send.")
@json_option
@data_option
def command(
    workspace: str, addresses: str | None, members: str | None, tasks_per_minute: str | None, as_json: bool, data: Path
) -> None:
    request = QuotaRequest(workspace, Quotas(_quota(addresses), _quota(members), _quota(tasks_per_minute)))
    quotas = ask_node(data, "POST", "/workspaces/quotas", request, Quotas)
    if as_json:
        print_json(quotas)
    else:
        values = (quotas.max_addresses, quotas.max_members, quotas.max_tasks_per_min)
        print_table(["ADDRESSES", "MEMBERS", "TASKS A MINUTE"], [[str(value).lower() for value in values]])
