"""A web server on loopback whose every reply the test writes, as an ASGI function."""

import socket

from posthouse.routes.http.server import HttpServer


class Visit:
    def __init__(self, scope, receive, send):
        self.method, self._receive, self._send = scope["method"], receive, send
        self.target = (scope["raw_path"] + b"?" + scope["query_string"]).decode().removesuffix("?")
        self.headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}

    async def chunks(self):
        while True:
            event = await self._receive()
            yield event.get("body", b"")
            if not event.get("more_body"):
                return

    async def read(self):
        self.body = b"".join([chunk async for chunk in self.chunks()])
        return self.body

    async def hung_up(self):
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def start(self, status=200, headers=None):
        pairs = [(name.encode(), value.encode()) for name, value in (headers or {}).items()]
        await self._send({"type": "http.response.start", "status": status, "headers": pairs})

    async def write(self, data, more=True):
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def reply(self, body=b"", status=200, headers=None):
        await self.read()
        await self.start(status, headers)
        await self.write(body, more=False)


class LocalServer:
    """Set `handle` to an async function of a `Visit`."""

    def __init__(self, nursery):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.visits, self.handle = [], Visit.reply
        self.server = HttpServer(self._serve, listener, stall_s=30)
        nursery.start_soon(self.server.run)

    async def _serve(self, scope, receive, send):
        self.visits.append(Visit(scope, receive, send))
        await self.handle(self.visits[-1])
