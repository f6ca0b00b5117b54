"""Quart on Hypercorn doing no work, as the ceiling: python -m bench.peers.quart_echo PORT"""

import sys

import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from quart import Response, request
from quart_trio import QuartTrio

app = QuartTrio(__name__)


@app.post("/")
async def echo() -> Response:
    return Response(await request.get_data(), content_type="application/json")


if __name__ == "__main__":
    config = Config.from_mapping(bind=f"127.0.0.1:{sys.argv[1]}", keep_alive_max_requests=2**31, loglevel="ERROR")
    trio.run(serve, app, config)
