"""Token buckets, one a key."""

from collections import OrderedDict
from collections.abc import Hashable

import trio

MAX_BUCKETS = 100_000


class RateLimiter:
    """Allows bursts of a whole period's allowance. Forgets the least recently used keys first."""

    def __init__(self, period_s: float = 60.0) -> None:
        self._period_s = period_s
        self._buckets: OrderedDict[Hashable, tuple[float, float]] = OrderedDict()

    def take(self, key: Hashable, per_period: int) -> float:
        """Spends one token and returns 0, or returns the seconds until there is one."""
        if per_period <= 0:
            return self._period_s
        now, per_second = trio.current_time(), per_period / self._period_s
        tokens, counted_at = self._buckets.pop(key, (per_period, now))
        tokens = min(per_period, tokens + (now - counted_at) * per_second)
        self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, now)
        if len(self._buckets) > MAX_BUCKETS:
            self._buckets.popitem(last=False)
        return max(0.0, (1 - tokens) / per_second)
