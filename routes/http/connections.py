"""How many connections the node holds: in all, and from each client address."""

import resource
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from ipaddress import ip_address
from typing import Annotated, Any

from posthouse.routes.http.envelopes import API
from posthouse.routes.http.origins import client_address, is_trusted_proxy
from posthouse.routes.http.quart_internals import send_whole
from posthouse.routes.http.subdomains import Asgi
from posthouse.wire.errors import RateLimited, Unavailable
from posthouse.wire.settings import Settings, Site, about

# For the store, the node's own calls, and the connections that are being refused.
RESERVED_FILES = 256


class ConnectionSettings(Settings, frozen=True):
    max_open_connections: Annotated[int, about("Open connections, with streams and tunnels.", ge=1)] = 16_384
    max_client_connections: Annotated[
        int, about("Open connections from one client address other than loopback.", ge=1)
    ] = 1024


class ConnectionLimits:
    def __init__(self, settings: ConnectionSettings, site: Site) -> None:
        self._site, self._per_client, self._most = site, settings.max_client_connections, settings.max_open_connections
        self._why = "--max-open-connections"
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if files != resource.RLIM_INFINITY and (room := max(files - RESERVED_FILES, files // 2)) < self._most:
            self._most, self._why = room, f"`ulimit -n` is {files}"
        self._open = 0
        self._by_client: Counter[str] = Counter()

    @contextmanager
    def connection(self, peer: str) -> Iterator[None]:
        """Refuses on entry. A proxy's connections count only toward the total, since each may carry anyone."""
        if self._open >= self._most:
            raise Unavailable(f"the node has too many connections: the limit is {self._most} ({self._why})")
        address = ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        is_exempt = address.is_loopback or is_trusted_proxy(address, self._site)
        self._open += 1
        try:
            with nullcontext() if is_exempt else self._of_client(client_address(peer, "", self._site)):
                yield
        finally:
            self._open -= 1

    @contextmanager
    def request(self, peer: str, forwarded_for: str) -> Iterator[None]:
        """Behind a trusted proxy, each open request counts as a connection of the client that it came from."""
        client = client_address(peer, forwarded_for, self._site)
        with nullcontext() if client == client_address(peer, "", self._site) else self._of_client(client):
            yield

    @contextmanager
    def _of_client(self, client: str) -> Iterator[None]:
        if self._by_client[client] >= self._per_client:
            limit = f"the limit is {self._per_client} (--max-client-connections)"
            raise RateLimited(f"this client address has too many connections: {limit}", 1)
        self._by_client[client] += 1
        try:
            yield
        finally:
            self._by_client[client] -= 1
            if not self._by_client[client]:
                del self._by_client[client]


class ProxiedClients:
    """Applies `ConnectionLimits.request`. Only a node with `--trusted-proxy` puts this before its router."""

    def __init__(self, app: Asgi, limits: ConnectionLimits) -> None:
        self._app, self._limits = app, limits

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        forwarded_for = b",".join(value for name, value in scope["headers"] if name == b"x-forwarded-for")
        with ExitStack() as stack:
            try:
                stack.enter_context(
                    self._limits.request((scope.get("client") or ("",))[0], forwarded_for.decode("latin-1"))
                )
            except RateLimited as refusal:
                await send_whole(send, API.response(refusal), is_websocket=scope["type"] == "websocket")
                return
            await self._app(scope, receive, send)
