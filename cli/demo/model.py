"""The demo's model. It is a script that speaks OpenAI's format, so the demo needs no account at any provider."""

import socket
from typing import Any

from posthouse.routes.http.server import HttpServer
from posthouse.wire.codec import encode
from posthouse.wire.gateway import NewGatewayService, ServiceFormat

SERVICE, MODEL = "demo", "scripted-model"
SECTIONS = ("opening", "middle", "ending")
# Each section costs 2 credits, at $5 and $20 for a million tokens.
INPUT_TOKENS, OUTPUT_TOKENS, OUTPUT_CAP = 40, 990, 1000

_REPLY = {
    "id": "scripted",
    "object": "chat.completion",
    "created": 0,
    "model": MODEL,
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "(Scripted text.)"}}],
    "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
}


class ScriptedModel:
    def __init__(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.service = NewGatewayService(SERVICE, ServiceFormat.OPENAI, url, prices=[f"{MODEL}=5,20"])
        app: Any = _answer  # The server runs any ASGI function.
        self.server = HttpServer(app, listener, stall_s=30)


async def _answer(scope: Any, receive: Any, send: Any) -> None:
    while (await receive()).get("more_body"):
        pass
    await send({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": encode(_REPLY)})
