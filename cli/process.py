"""What long-running commands need from their process."""

import gc
import resource
import signal
from contextlib import suppress

import trio

from posthouse.cli.logs import start_log


def prepare(log_json: bool = False) -> None:
    start_log(log_json)
    # Every stream and tunnel is an open file.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536) if most_files > 0 else 10240, most_files))
    # What was imported lives forever, and requests leave no cycles. The default schedule would spend a fifth of a busy
    # node's time rescanning those and the work under way.
    gc.freeze()
    gc.set_threshold(100_000, 5, 5)


async def interrupted() -> None:
    """Waits for SIGINT or SIGTERM. A second one ends the process at once."""
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        await anext(signals)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
