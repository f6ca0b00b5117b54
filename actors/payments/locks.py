"""One lock for each key that is in use."""

from weakref import WeakValueDictionary

import trio


class Locks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    def of(self, key: str) -> trio.Lock:
        return self._locks.setdefault(key, trio.Lock())
