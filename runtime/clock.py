"""Time, as one replaceable object."""

import time


class Clock:
    def __init__(self) -> None:
        self._steady_offset_ns = time.time_ns() - time.monotonic_ns()

    def now_ms(self) -> int:
        """Milliseconds since the Unix epoch."""
        return time.time_ns() // 1_000_000

    def steady_ms(self) -> int:
        """The same as `now_ms` when the process starts, but it never steps. For measuring how long something took."""
        return (time.monotonic_ns() + self._steady_offset_ns) // 1_000_000

    def wall_ms(self, steady_ms: int) -> int:
        """The time of day at a moment that `steady_ms` gave."""
        return steady_ms + round(self.now_ms() - self.steady_ms(), -3)
