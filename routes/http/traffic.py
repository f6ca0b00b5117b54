"""What the operator sees of requests: an id for each, counters and, if asked for, a line in the log.

All three know a request only by its route's pattern, because a real path or query can hold a token.
"""

import itertools
import logging
import secrets
from functools import cache
from typing import Annotated

from prometheus_client import CollectorRegistry, Histogram

from posthouse.runtime.context import request_id
from posthouse.wire.settings import Settings, about

log = logging.getLogger(__name__)

REQUEST_ID_HEADER = "X-Request-Id"
_BUCKETS_S = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Logging(Settings, frozen=True):
    log_json: Annotated[bool, about("Write the log as one JSON object a line.")] = False
    log_requests: Annotated[bool, about("Log every request: its id, route, status and duration.")] = False


class Traffic:
    def __init__(self, settings: Logging) -> None:
        self._logs = settings.log_requests
        self._process, self._numbers = secrets.token_hex(4), itertools.count(1)
        self.registry = CollectorRegistry()
        durations = Histogram(
            "posthouse_request_seconds",
            "Time until a response starts.",
            ("method", "route", "status"),
            registry=self.registry,
            buckets=_BUCKETS_S,
        )
        self._durations = cache(durations.labels)

    def begin(self) -> str:
        """Each request runs in a task of its own, so the id reaches every line that it logs, and no other."""
        request_id.set(new := f"{self._process}-{next(self._numbers)}")
        return new

    def end(self, method: str, route: str, status: int, duration_s: float) -> None:
        self._durations(method, route, status).observe(duration_s)
        if self._logs:
            fields = {"method": method, "route": route, "status": status, "ms": round(duration_s * 1000, 1)}
            log.info("%s %s %d %.1f ms", *fields.values(), extra={"fields": fields})
