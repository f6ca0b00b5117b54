"""All use of httpx's private parts: a transport with a connection pool of our own."""

import ssl
from typing import cast

import httpcore
import httpx

from posthouse.providers.pooling import ConnectionPool
from posthouse.runtime.internals import require_attributes

require_attributes("httpx", httpx.AsyncHTTPTransport, "_pool")


class PooledTransport(httpx.AsyncHTTPTransport):
    def __init__(self, tls: ssl.SSLContext, dialer: httpcore.AsyncNetworkBackend | None = None) -> None:
        # httpx has no parameter for the pool, so this stands in for the one that its constructor would build.
        self._pool = cast(httpcore.AsyncConnectionPool, ConnectionPool(tls, dialer or httpcore.TrioBackend()))
