"""Request bodies, within the limits."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from weakref import WeakSet

import trio
from quart import Request, Response
from werkzeug.exceptions import RequestEntityTooLarge

from posthouse.routes.http.admission import Admission
from posthouse.wire.codec import screen
from posthouse.wire.errors import TimedOut, TooLarge, UnsupportedMedia
from posthouse.wire.identity import Principal, Via
from posthouse.wire.settings import Limits, Site

_WORTH_AWAITING_BYTES, _WORTH_AWAITING_S = 64 * 1024, 0.5
SLOWEST_BYTES_A_SECOND = 1000


class Bodies:
    def __init__(self, limits: Limits, site: Site, admission: Admission) -> None:
        self._limits, self._stall_s, self._admission = limits, site.stall_s, admission
        self._read: WeakSet[Request] = WeakSet()

    async def read(self, request: Request, caller: Principal) -> bytes:
        chunks, size, started = [], 0, trio.current_time()
        async with aclosing(self.stream(request, caller)) as arriving:
            async for chunk in arriving:
                chunks.append(chunk)
                size += len(chunk)
                self._admission.make_room(request, request.content_length or size)
                is_late = trio.current_time() - started > self._stall_s + size / SLOWEST_BYTES_A_SECOND
                if is_late and size != request.content_length:
                    raise TimedOut(f"the request's body came at less than {SLOWEST_BYTES_A_SECOND} bytes a second")
        return b"".join(chunks)

    async def stream(self, request: Request, caller: Principal) -> AsyncGenerator[bytes, None]:
        limit_name = "max_anonymous_bytes" if caller.via in (Via.ANONYMOUS, Via.PEER) else "max_request_bytes"
        limit, expected = getattr(self._limits, limit_name), request.content_length
        size = 0
        try:
            while size != expected:
                if max(size, expected or 0) > limit:
                    raise RequestEntityTooLarge
                with trio.fail_after(self._stall_s):
                    chunk = await anext(request.body, None)
                if chunk is None:
                    break
                size += len(chunk)
                yield chunk
        except RequestEntityTooLarge:
            raise TooLarge(f"the request is too large: {self._limits.past(limit_name)}") from None
        except trio.TooSlowError:
            raise TimedOut(f"the request's body stalled for {self._stall_s:g} s") from None
        self._read.add(request)

    async def finish(self, request: Request, response: Response) -> Response:
        """Hypercorn hangs up after answering a request that has not fully arrived, without telling the client."""
        if request in self._read or not (request.content_length or "Transfer-Encoding" in request.headers):
            return response
        if request.content_length and request.content_length <= _WORTH_AWAITING_BYTES:
            with trio.move_on_after(_WORTH_AWAITING_S), suppress(RequestEntityTooLarge):
                await request.body
                return response
        response.headers["Connection"] = "close"
        return response

    async def read_json(self, request: Request, caller: Principal) -> bytes:
        """Empty if there is no body. Insisting on the media type also keeps other sites' forms out."""
        body = await self.read(request, caller)
        if body and not request.is_json:
            raise UnsupportedMedia("send the body as `Content-Type: application/json`")
        return screen(body, self._limits.max_json_depth)
