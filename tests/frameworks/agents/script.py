"""What the scripted model does in every framework, and each agent's command line: `serve PORT` or `call URL TOKEN`."""

import asyncio
import os
import re
import sys

import httpx
import uvicorn

# Otherwise the server is told to stream and to keep conversations, where that is not its default.
HAS_DEFAULTS = "DEFAULTS" in os.environ
TOOL_CALLS = {"ask": ("ask", {"message": "Which city?"}), "delete": ("delete", {"path": "/old"})}


async def words(user_texts, tool_result=None):
    """The model's reply, a piece at a time."""
    if tool_result is not None:
        yield f"The tool said {tool_result}"
    elif user_texts[-1] == "count":
        for word in ("one ", "two ", "three"):
            await asyncio.sleep(0.2)
            yield word
    elif user_texts[-1] == "go on":
        for _ in range(100):
            print("tick", flush=True)
            await asyncio.sleep(0.1)
            yield "and on "
    elif re.search("User: ask.*Which city.*User: Oslo", "".join(user_texts), re.DOTALL):
        yield "I remember"
    else:
        yield f"turn {len(user_texts)}"


async def whole(user_texts, tool_result=None):
    return "".join([word async for word in words(user_texts, tool_result)])


def delete(path: str) -> str:
    """Pretends to delete a file."""
    print(f"deleted {path}", flush=True)
    return "it is gone"


def main(make_app, call):
    if sys.argv[1] == "serve":
        port = int(sys.argv[2])
        uvicorn.run(make_app(port), host="127.0.0.1", port=port, log_level="warning")
    else:
        http = httpx.AsyncClient(headers={"Authorization": f"Bearer {sys.argv[3]}"}, timeout=30, trust_env=False)
        print("reply:", asyncio.run(call(sys.argv[2], http, "ping")), flush=True)
