"""Put a backup in place of a stopped node's data (operator).

FILE is an archive from `posthouse backup`, or a database alone, such as one that Litestream has restored.
"""

from pathlib import Path

import click

from posthouse.cli.settings import data_option
from posthouse.storage.restore import restore


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_option
def command(file: Path, data: Path) -> None:
    set_aside, still_revoked = restore(file, data.expanduser().resolve())
    click.echo(f"Restored into {data}." + (f" What was there is now in {set_aside}." if set_aside else ""))
    if still_revoked is None:
        click.echo("Tokens and keys that were revoked after the backup work again. Revoke them once more.")
    else:
        click.echo(f"Tokens and keys that the replaced database had revoked stay revoked: {still_revoked}.")
        click.echo("Any that were revoked elsewhere after the backup work again.")
    click.echo("Webhooks, pushes and notifications are paused. `posthouse deliveries resume` lets them go.")
