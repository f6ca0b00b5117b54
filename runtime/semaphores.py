"""A bound on how much each of many parties has under way, so that none fills a queue that all share."""

from collections import deque
from collections.abc import Hashable
from weakref import WeakValueDictionary

import trio


class Semaphore:
    """First come, first served. It costs no checkpoint while it has room."""

    def __init__(self, size: int) -> None:
        self._room = size
        self._waiting: deque[tuple[trio.Event, int]] = deque()

    async def __aenter__(self) -> None:
        await self.acquire(1)

    async def __aexit__(self, *_: object) -> None:
        self.release(1)

    async def acquire(self, count: int) -> None:
        """Waits until there is any room, and takes `count`, which may be more than there is."""
        if self._room > 0:
            self._room -= count
            return
        self._waiting.append(entry := (trio.Event(), count))
        try:
            await entry[0].wait()
        except BaseException:
            if entry[0].is_set():
                self.release(count)
            else:
                self._waiting.remove(entry)
            raise

    def release(self, count: int) -> None:
        self._room += count
        while self._room > 0 and self._waiting:
            admitted, wanted = self._waiting.popleft()
            self._room -= wanted
            admitted.set()


class KeyedSemaphores:
    def __init__(self, size: int) -> None:
        self._size = size
        self._in_use: WeakValueDictionary[Hashable, Semaphore] = WeakValueDictionary()

    def of(self, party: Hashable) -> Semaphore:
        return self._in_use.get(party) or self._in_use.setdefault(party, Semaphore(self._size))
