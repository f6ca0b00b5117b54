"""Copy the database, key and files into one archive, while the node runs or not (operator)."""

import signal
import sys
from pathlib import Path

import click

from posthouse.cli.settings import data_option
from posthouse.storage.backup import back_up


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_option
def command(file: Path, data: Path) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # Unwinding removes the drafts, where they have to have names.
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    back_up(data.expanduser().resolve(), file.expanduser().resolve())
    click.echo(f"Wrote {file}. It holds the node's key, so keep it as safe as the node.")
