"""Times a node's answers from a process that does nothing else: python -m bench.prober PORT TOKEN

It keeps asking for /healthz and for the token's inbox. For each line on standard input, it prints the slowest of each
since the line before, in seconds.
"""

import sys
import time

import trio

from bench.load import Target, connect

PATHS = ("/healthz", "/api/inbox")
PAUSE_S = 0.02


async def probe(target: Target) -> None:
    slowest_s = dict.fromkeys(PATHS, 0.0)
    answered = {path: trio.Event() for path in PATHS}

    async def keep_asking(path: str) -> None:
        async with connect(target) as client:
            while True:
                started = time.perf_counter()
                await client.request(b"", path, "GET")
                slowest_s[path] = max(slowest_s[path], time.perf_counter() - started)
                answered[path].set()
                await trio.sleep(PAUSE_S)

    async with trio.open_nursery() as nursery:
        for path in PATHS:
            nursery.start_soon(keep_asking, path)
        while await trio.to_thread.run_sync(sys.stdin.readline, abandon_on_cancel=True):
            for path in PATHS:  # A request that is still waiting counts too.
                answered[path] = trio.Event()
                await answered[path].wait()
            print(*slowest_s.values(), flush=True)
            slowest_s.update(dict.fromkeys(PATHS, 0.0))
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(probe, Target(int(sys.argv[1]), "", sys.argv[2]))
