"""Kills the commands of a tunnel that has died, even by SIGKILL. Also the program that does so.

The program reads lines like `+123` and `-123`, which name process groups. Its input ends only when the tunnel does.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class _Reaper:
    def __init__(self) -> None:
        self._program: subprocess.Popen[bytes] | None = None

    @contextmanager
    def watching(self, group_id: int) -> Iterator[None]:
        self._tell(f"+{group_id}")
        try:
            yield
        finally:
            self._tell(f"-{group_id}")

    def _tell(self, line: str) -> None:
        if self._program is None or self._program.poll() is not None:
            # In a session of its own, so that what kills the tunnel's process group spares it.
            command = (sys.executable, "-I", "-S", __file__)
            self._program = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)
        assert self._program.stdin is not None
        self._program.stdin.write(f"{line}\n".encode())


# One serves all the commands of a process.
REAPER = _Reaper()


def main() -> None:
    # A service manager signals every process at once, and the tunnel may still drain for a while.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line.startswith("+") else groups.discard)(int(line[1:]))
    for group_id in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group_id, signal.SIGKILL)


if __name__ == "__main__":
    main()
