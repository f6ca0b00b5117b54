"""Put a backup in place of a stopped node's data (operator)."""

from pathlib import Path

import click

from posthouse.cli.settings import data_option
from posthouse.storage.backup import restore


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
def command(file: Path, data: Path) -> None:
    set_aside = restore(file, data.expanduser().resolve())
    click.echo(f"Restored into {data}." + (f" What was there is now in {set_aside}." if set_aside else ""))
    click.echo("Webhooks, pushes and notifications are paused. `posthouse deliveries resume` lets them go.")
