"""The tunnel's side of `--expose`: passes plain HTTP requests from the node to a local server."""

import logging
from contextlib import aclosing

import httpx
import msgspec
import trio

from posthouse.providers.agents.a2a_client import A2AClient, as_agent_failure
from posthouse.providers.agents.backend import AgentFailed, NotReached, TurnLost
from posthouse.providers.agents.exchanges import Exchange, Exchanges, Send
from posthouse.wire.dispatch.exposure import check_target, is_a2a_call
from posthouse.wire.dispatch.tunnel import MAX_HEADERS, ExchangeFrame, Fetch, Head, Headers

log = logging.getLogger(__name__)


class Exposure(msgspec.Struct):
    """Everything under `base` is public, except the A2A interfaces of `agent`.

    Those would let anyone pass the address's access and price, and list other senders' tasks.
    """

    http: httpx.AsyncClient
    base: httpx.URL
    agent: A2AClient | None = None


class Visits:
    """The requests of one connection. They run in its nursery, and end with it."""

    def __init__(self, exposure: Exposure, send: Send, nursery: trio.Nursery) -> None:
        self._http, self._agent, self._nursery = exposure.http, exposure.agent, nursery
        # A credential in the URL is for tasks, not for whoever calls /t/.
        self._base = exposure.base.copy_with(username="", password="", query=None, fragment=None)
        self._base_path = self._base.raw_path.rstrip(b"/")
        self._exchanges = Exchanges(send)

    def receive(self, frame: ExchangeFrame) -> None:
        if isinstance(frame, Fetch):
            self._nursery.start_soon(self._serve, frame, self._exchanges.open(frame.exchange))
        else:
            self._exchanges.receive(frame)

    async def _serve(self, fetch: Fetch, exchange: Exchange) -> None:
        with exchange:
            try:
                with as_agent_failure():
                    await self._pass_on(fetch, exchange)
            except Exception as error:
                expected = isinstance(error, AgentFailed | NotReached | TurnLost)
                log.warning("an exposed request failed: %r", str(error), exc_info=not expected)
                exchange.abort(str(error)[:200] if expected else "The request could not be passed on.")

    async def _pass_on(self, fetch: Fetch, exchange: Exchange) -> None:
        check_target(fetch.target)
        url = self._base.copy_with(raw_path=self._base_path + fetch.target.encode())
        if self._agent is not None:
            await self._agent.connect()
            if is_a2a_call(fetch.method, url.raw_path.decode(), self._agent.interfaces):
                exchange.send_head(Head(exchange.number, 403, [("Content-Type", "application/json")]))
                await exchange.write(b'{"error":"A2A calls go to the address, not to /t/","code":"FORBIDDEN"}')
                exchange.end()
                return
        headers = httpx.Headers(fetch.headers, encoding="latin-1")
        async with aclosing(exchange.read()) as body:
            has_body = "Content-Length" in headers or "Transfer-Encoding" in headers
            # Built apart from the client, which would add the cookies that earlier callers were sent.
            request = httpx.Request(fetch.method, url, headers=headers, content=body if has_body else None)
            response = await self._http.send(request, stream=True)
        async with aclosing(response):
            status = response.status_code if 200 <= response.status_code <= 599 else 502
            exchange.send_head(Head(exchange.number, status, self._headers_of(response, fetch.base)))
            async for data in response.aiter_raw():
                await exchange.write(data)
        exchange.end()

    def _headers_of(self, response: httpx.Response, public_base: str) -> Headers:
        """A redirect within the base keeps working, and one elsewhere on the local server is not given away."""
        headers = httpx.Headers(response.headers.raw, encoding="latin-1")
        if location := headers.pop("Location", None):
            target = response.url.join(location)
            if target.netloc != self._base.netloc:
                headers["Location"] = location
            elif target.raw_path.startswith(self._base_path + b"/"):
                headers["Location"] = public_base + target.raw_path.removeprefix(self._base_path).decode()
        return headers.multi_items()[:MAX_HEADERS]
