"""The back end of `--http`: a URL that gets one POST for each message."""

from collections.abc import Mapping

import httpx

from posthouse.providers.agents.a2a_client import as_agent_failure
from posthouse.providers.agents.backend import AgentFailed
from posthouse.providers.agents.replies import PlainAgent, Prompt, ReplyWriter
from posthouse.wire.codec import encode
from posthouse.wire.dispatch.tunnel import Deliver


class WebService(PlainAgent):
    def __init__(self, http: httpx.AsyncClient, url: str, headers: Mapping[str, str], timeout_s: float) -> None:
        super().__init__(timeout_s)
        self._http, self._url, self._headers = http, url, headers

    async def call(self, delivery: Deliver, reply: ReplyWriter) -> None:
        headers = httpx.Headers({**delivery.headers, "Content-Type": "application/json"})
        headers.update(self._headers)
        body = encode(Prompt.of(delivery))
        with as_agent_failure():
            async with self._http.stream("POST", self._url, content=body, headers=headers) as response:
                if not response.is_success:
                    # Error pages tend to name private URLs, so the body is not for the sender.
                    raise AgentFailed(f"The agent answered with HTTP {response.status_code}.")
                async for text in response.aiter_text():
                    await reply.write(text)
