"""The back end of `--http`: a URL that gets one POST for each message."""

from collections.abc import Mapping

import httpx
import trio

from posthouse.providers.agents.a2a_client import as_agent_failure, http_failure
from posthouse.providers.agents.backend import NotReached
from posthouse.providers.agents.replies import PlainAgent, Prompt, ReplyWriter
from posthouse.wire.a2a.cards import Card
from posthouse.wire.codec import encode
from posthouse.wire.dispatch.tunnel import Deliver


class WebService(PlainAgent):
    def __init__(self, http: httpx.AsyncClient, url: str, headers: Mapping[str, str]) -> None:
        self._http, self._url, self._headers = http, url, headers

    async def card(self) -> Card:
        """The service has no card to ask for, and any request might start work. So this only opens a connection."""
        url = httpx.URL(self._url)
        try:
            stream = await trio.open_tcp_stream(url.host, url.port or (443 if url.scheme == "https" else 80))
        except OSError:
            raise NotReached("The agent is unreachable: the connection to it failed.") from None
        await stream.aclose()
        return await super().card()

    async def call(self, delivery: Deliver, reply: ReplyWriter) -> None:
        headers = httpx.Headers({**delivery.headers, "Content-Type": "application/json"})
        headers.update(self._headers)
        body = encode(Prompt.of(delivery))
        with as_agent_failure():
            async with self._http.stream("POST", self._url, content=body, headers=headers) as response:
                if not response.is_success:
                    # Error pages tend to name private URLs, so the body is not for the sender.
                    raise http_failure(response.status_code)
                async for text in response.aiter_text():
                    await reply.write(text)
