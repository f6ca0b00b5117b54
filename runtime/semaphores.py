"""A bound on how much each of many parties has under way, so that none fills a queue that all share."""

from collections.abc import Hashable
from weakref import WeakValueDictionary

import trio


class Semaphore:
    """A semaphore that costs no checkpoint while it has room."""

    def __init__(self, size: int) -> None:
        self._room = trio.Semaphore(size)

    async def __aenter__(self) -> None:
        if self._room.value:
            self._room.acquire_nowait()
        else:
            await self._room.acquire()

    async def __aexit__(self, *_: object) -> None:
        self._room.release()


class KeyedSemaphores:
    def __init__(self, size: int) -> None:
        self._size = size
        self._open: WeakValueDictionary[Hashable, Semaphore] = WeakValueDictionary()

    def of(self, party: Hashable) -> Semaphore:
        return self._open.get(party) or self._open.setdefault(party, Semaphore(self._size))
