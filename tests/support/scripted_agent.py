"""An A2A agent whose every response a test writes, and one turn of the back end against it."""

import json

import msgspec

from posthouse.providers.agents.a2a_agent import A2AAgent
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.wire.dispatch.tunnel import Deliver
from tests.support.a2a import message
from tests.support.local_server import LocalServer

CUT = object()  # In a stream: the connection breaks here.


def task(state, text=None, **fields):
    return {"id": "theirs", "status": _status(state, text), **fields}


def status(state, text=None, **fields):
    return {"statusUpdate": {"taskId": "theirs", "status": _status(state, text), **fields}}


def chunk(*texts, **fields):
    artifact = {"artifactId": "a", "parts": [{"text": text} for text in texts]}
    return {"artifactUpdate": {"taskId": "theirs", "artifact": artifact, **fields}}


def said(text, **fields):
    return message(text, role="ROLE_AGENT", **fields)


def error(code, text="no"):
    return {"error": {"code": code, "message": text}}


def _status(state, text):
    question = said(text) if isinstance(text, str) else text
    return {"state": f"TASK_STATE_{state}"} | ({"message": question} if question else {})


class ScriptedAgent(LocalServer):
    """Answers each call with the next of `script`: an HTTP status, a result, an error, or a list of them as a stream.

    The last one repeats.
    """

    def __init__(self, nursery, *script, streaming=True):
        super().__init__(nursery)
        interface = {"url": "/a2a", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        self.card = {"supportedInterfaces": [interface], "capabilities": {"streaming": streaming}}
        self.script, self.calls, self.handle = list(script), [], self.answer

    @property
    def messages(self):
        return [call["params"]["message"] for call in self.calls if "message" in call["params"]]

    def backend(self, http, patience_s=0):
        return A2AAgent(A2AClient(http, self.url, {}), patience_s)

    async def answer(self, visit):
        if visit.method == "GET":
            return await visit.reply(json.dumps(self.card).encode(), 200 if self.card else 404)
        self.calls.append(json.loads(await visit.read()))
        step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        if not isinstance(step, list):
            await visit.start(step if isinstance(step, int) else 200)
            return await visit.write(b"" if isinstance(step, int) else _envelope(step), more=False)
        await visit.start(200, {"Content-Type": "text/event-stream"})
        for item in step:
            if item is CUT:
                return None
            await visit.write(b"data: %b\n\n" % _envelope(item))
        return await visit.write(b"", more=False)


def _envelope(item):
    return json.dumps({"jsonrpc": "2.0", "id": 1} | (item if "error" in item else {"result": item})).encode()


async def run_turn(backend, sent=None, **fields):
    """The events that the back end emits, as JSON values."""
    events = []

    async def emit(event):
        events.append(json.loads(msgspec.json.encode(event)))

    frame = {"type": "deliver", "task": "t", "attempt": 1, "request": {"message": sent or message()}, **fields}
    await backend.run(msgspec.json.decode(json.dumps(frame), type=Deliver), emit)
    return events
