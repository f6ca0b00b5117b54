"""Sheds load by workspace, so that a busy one fills only its own share of the node."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from posthouse.wire.errors import RateLimited
from posthouse.wire.identity import Principal
from posthouse.wire.settings import Settings, about


class AdmissionSettings(Settings, frozen=True):
    max_open_calls: Annotated[
        int, about("Unanswered calls of one workspace. A batch counts as its calls, and a stream not at all.", ge=1)
    ] = 2048


class Admission:
    def __init__(self, settings: AdmissionSettings) -> None:
        self._limit = settings.max_open_calls
        self._open: Counter[str] = Counter()

    @contextmanager
    def admit(self, caller: Principal, calls: int = 1) -> Iterator[None]:
        """Anonymous callers have a rate each instead, since one share for all would let one block the rest."""
        share = caller.workspace_id or caller.merchant_id or caller.address_id
        if share is None:
            yield
            return
        if self._open[share] + calls > self._limit:
            raise RateLimited(f"too many calls are under way: the limit is {self._limit} (--max-open-calls)", 1)
        self._open[share] += calls
        try:
            yield
        finally:
            self._open[share] -= calls
            if not self._open[share]:
                del self._open[share]
