"""python -m bench [SUITE]..."""

import importlib
import os
import pkgutil
import tempfile
from pathlib import Path

import click
import trio

from bench import suites
from bench.processes import LOAD_CORE, pin
from bench.report import Run

SUITES = [found.name for found in pkgutil.iter_modules(suites.__path__)]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(SUITES))
@click.option("--seconds", default=4.0, show_default=True, help="How long each timed load lasts.")
@click.option("--rounds", default=3, show_default=True, help="How often the servers take turns. The median counts.")
@click.option("--out", type=Path, default="bench/results", show_default=True, help="Where stores and results go.")
def main(names: tuple[str, ...], seconds: float, rounds: int, out: Path) -> None:
    """Measure Posthouse and its peers on the same work."""
    pin(os.getpid(), LOAD_CORE)
    out.mkdir(parents=True, exist_ok=True)
    # Not in the system's temporary folder, which may be in memory, where a flush costs nothing.
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        run = Run(Path(scratch).resolve(), seconds, rounds)
        for name in names or SUITES:
            trio.run(importlib.import_module(f"bench.suites.{name}").measure, run)
            run.save(out)


main()
