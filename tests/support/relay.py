"""A TCP relay on loopback that a test can cut or silence."""

from contextlib import suppress

import trio


class Relay:
    def __init__(self, to_port, idle_limit_s=float("inf")):
        self._to_port, self._idle_limit_s, self._scopes = to_port, idle_limit_s, set()
        self.drops_replies = self.holds_replies = self.refuses = False

    async def start(self, nursery, port=0):
        listeners = await trio.open_tcp_listeners(port, host="127.0.0.1")
        self.port = listeners[0].socket.getsockname()[1]
        await nursery.start(trio.serve_listeners, self._serve, listeners)
        return self

    def cut(self):
        for scope in self._scopes:
            scope.cancel()

    async def _serve(self, near):
        if self.refuses:
            return
        with suppress(OSError):
            async with await trio.open_tcp_stream("127.0.0.1", self._to_port) as far, trio.open_nursery() as nursery:
                self._scopes.add(nursery.cancel_scope)
                nursery.start_soon(self._pump, near, far, False, nursery.cancel_scope)
                nursery.start_soon(self._pump, far, near, True, nursery.cancel_scope)

    async def _pump(self, source, sink, is_reply, scope):
        with suppress(trio.BrokenResourceError):
            async for data in source:
                scope.deadline = trio.current_time() + self._idle_limit_s
                while is_reply and self.holds_replies:
                    await trio.sleep(0.02)
                if not (is_reply and self.drops_replies):
                    await sink.send_all(data)
        scope.cancel()
