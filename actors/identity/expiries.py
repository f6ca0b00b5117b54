"""Ends streams and waits when the token that opened them expires."""

import trio

from posthouse.runtime.clock import Clock
from posthouse.runtime.system import ActorSystem

TICK_S = 0.25


class Expiries:
    """Polls the node's clock, since a trio deadline would miss a step of the time of day or a suspended machine."""

    def __init__(self, clock: Clock, system: ActorSystem) -> None:
        self._clock, self._system = clock, system
        self._expires_ms: dict[trio.CancelScope, int] = {}
        self._is_polling = False

    def add(self, scope: trio.CancelScope, expires_ms: int) -> None:
        self._expires_ms[scope] = expires_ms
        if not self._is_polling:
            self._is_polling = True
            self._system.spawn(self._poll)

    def discard(self, scope: trio.CancelScope) -> None:
        self._expires_ms.pop(scope, None)

    async def _poll(self) -> None:
        while self._expires_ms:
            now_ms = self._clock.now_ms()
            for scope in [scope for scope, expires_ms in self._expires_ms.items() if expires_ms <= now_ms]:
                scope.cancel()
            await trio.sleep(TICK_S)
        self._is_polling = False
