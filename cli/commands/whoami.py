"""Show whom your commands act as."""

import click
import msgspec

from posthouse.cli import whoami
from posthouse.cli.api import Api, with_api
from posthouse.cli.terminal import echo, json_option, print_json


@click.command()
@json_option
@with_api
def command(api: Api, as_json: bool) -> None:
    if as_json:
        print_json(api.call("GET", whoami.path(api), msgspec.Raw))
    else:
        echo(whoami.describe(api))
