"""The rows of the access tables, and how one is tried.

Each module in areas/ has a list, `TABLE`, and gets a node of its own. It may also have `SETTINGS` for that node, and
`async def prepare(world)`. Write a row from what the route is meant to allow, never from its `allow=`.
"""

import json
import re
from collections.abc import Callable, Set
from dataclasses import dataclass, field
from string import Template

from tests.access.cast import ANONYMOUS, AWAY, AWAY_MERCHANT_KEY, EVERYONE, STRAYS
from tests.access.world import PRIVATE

_OUTSIDERS = AWAY | ANONYMOUS | AWAY_MERCHANT_KEY | STRAYS
_UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}
_RPC_TASK_NOT_FOUND = -32001


@dataclass
class Row:
    """Whoever is in neither `allow` nor `missing` must get 401 or 403. A route may have several rows."""

    # Like "GET /api/runs/{run_id}", spelled as the route spells it, perhaps with a query.
    route: str
    allow: Set[str]
    # They must get the very 404 that made-up ids get.
    missing: Set[str] = frozenset()
    # JSON or bytes. `$name` in JSON, like `{name}` in the path, is a value of the world or of `given`, or `unique`.
    body: object = None
    # `async given(world) -> values` makes what the row is about, and again whenever a write may have used that up.
    given: Callable | None = None
    # What the allowed get, if not the status that the route declares: 503 from an integration that is off, say.
    status: int | None = None
    headers: dict = field(default_factory=dict)
    # `async after(world, caller)` follows each allowed call.
    after: Callable | None = None

    @property
    def endpoint(self):
        return tuple(self.route.partition("?")[0].split())

    async def faults(self, world, declared_status):
        assert not self.allow & self.missing, self.route
        refused = EVERYONE - self.allow - self.missing
        if not self.allow >= ANONYMOUS:
            refused |= STRAYS - self.allow - self.missing
        values, used_up, faults = await self._values(world), False, []
        # The refused go first, so that the first allowed call fails if one of them had an effect.
        for caller in [*sorted(refused), *sorted(self.missing), *sorted(self.allow)]:
            if used_up:
                values = await self._values(world)
            status, text = await self._call(world, caller, values)
            if caller in self.allow:
                expected, used_up = [self.status or declared_status], self.endpoint[0] != "GET"
                if self.after:
                    await self.after(world, caller)
            else:
                expected = [404] if caller in self.missing else [401] if caller in ANONYMOUS else [401, 403]
            if status not in expected:
                faults.append(f"{self.route} as {caller}: {status}, not {expected}: {text[:150]}")
            elif caller in _OUTSIDERS and PRIVATE in text and PRIVATE not in str(self.body):
                faults.append(f"{self.route} shows {caller} what is private to home: {text[:300]}")
            elif caller in self.missing and text != (usual := await self._reply_about_nothing(world, caller, values)):
                faults.append(f"{self.route} tells {caller} that it exists: {text}, not {usual}")
        return faults

    async def _values(self, world):
        return world.values | (await self.given(world) if self.given else {})

    async def _reply_about_nothing(self, world, caller, values):
        """With the real ids put back in. Handles are public, so they stay."""
        made_up = {name: value[:-4] + "0000" for name, value in values.items() if name.endswith("_id")}
        _, text = await self._call(world, caller, values | made_up)
        for name, value in made_up.items():
            text = text.replace(value, values[name])
        return text

    async def _call(self, world, caller, values):
        method, path = self.route.split()
        values = values | {"unique": world.unique()}
        path = re.sub(r"\{(\w+)\*?\}", lambda match: values[match[1]], path)
        headers = {"Idempotency-Key": world.unique(), **self.headers, **world.headers[caller]}
        http = world.node.http
        if method == "WEBSOCKET":  # Even a refused handshake ends its connection.
            http, method, headers = world.node.client(), "GET", headers | _UPGRADE
        content = self.body
        if isinstance(content, dict):
            content, headers["Content-Type"] = Template(json.dumps(content)).substitute(values), "application/json"
        async with http.stream(method, path, content=content, headers=headers) as response:
            http.cookies.clear()
            if response.status_code == 101 or "event-stream" in response.headers.get("Content-Type", ""):
                return response.status_code, ""
            await response.aread()
        if response.is_success and response.text.startswith('{"jsonrpc"') and (error := response.json().get("error")):
            return 404 if error["code"] == _RPC_TASK_NOT_FOUND else 400, response.text
        return response.status_code, response.text
