"""Wall-clock time, as one replaceable object."""

import time


class Clock:
    def now_ms(self) -> int:
        """Milliseconds since the Unix epoch."""
        return time.time_ns() // 1_000_000
