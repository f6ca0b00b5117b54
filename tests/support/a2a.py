"""A plain A2A caller that shares no code with the product."""

import json
import uuid
from contextlib import asynccontextmanager

import trio


class RpcError(Exception):
    def __init__(self, error, status):
        super().__init__(f"{error['code']} {error['message']}")
        self.code, self.message, self.status = error["code"], error["message"], status
        self.reason = error["data"][0]["reason"]


def message(text="hello", **fields):
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}], **fields}


def state_of(task):
    """Like `completed` or `input-required`."""
    return task["status"]["state"].removeprefix("TASK_STATE_").lower().replace("_", "-")


def reason_of(task):
    return "".join(part.get("text", "") for part in task["status"]["message"]["parts"])


def output_of(task):
    return "".join(part.get("text", "") for artifact in task.get("artifacts", []) for part in artifact["parts"])


def fold(events):
    """The text that a client has after these stream events."""
    artifacts = {}
    for event in events:
        if "task" in event:
            artifacts = {one["artifactId"]: list(one["parts"]) for one in event["task"].get("artifacts", [])}
        elif update := event.get("artifactUpdate"):
            artifact_id = update["artifact"]["artifactId"]
            earlier = artifacts[artifact_id] if update.get("append") else []
            artifacts[artifact_id] = earlier + update["artifact"]["parts"]
    return "".join(part["text"] for parts in artifacts.values() for part in parts)


def _result(reply, status=200):
    if "error" in reply:
        raise RpcError(reply["error"], status)
    return reply["result"]


class Stream:
    def __init__(self, response):
        self.response, self._lines, self.seen = response, response.aiter_lines(), []

    async def next(self):
        """The next event, or None at the end."""
        with trio.fail_after(30):
            async for line in self._lines:
                if line.startswith("data:"):
                    self.seen.append(_result(json.loads(line[5:])))
                    return self.seen[-1]
        return None

    async def until(self, condition):
        while not (self.seen and condition(self.seen)):
            assert await self.next() is not None, f"the stream ended early: {self.seen[-1:]}"

    async def rest(self):
        """Reads to the end, and returns every event of the stream."""
        while await self.next() is not None:
            pass
        return self.seen


class Caller:
    def __init__(self, http, path):
        self.http, self.path = http, path
        http.headers.setdefault("A2A-Version", "1.0")

    async def call(self, method, **params):
        response = await self.http.post(self.path, json={"jsonrpc": "2.0", "id": 7, "method": method, "params": params})
        return _result(response.json(), response.status_code)

    async def send(self, text="hello", **fields):
        """Blocks, and returns the task."""
        return (await self.call("SendMessage", message=message(text, **fields)))["task"]

    async def start(self, text="hello", **fields):
        """Returns the task at once."""
        configuration = {"returnImmediately": True}
        return (await self.call("SendMessage", message=message(text, **fields), configuration=configuration))["task"]

    async def get(self, task):
        return await self.call("GetTask", id=task["id"])

    async def cancel(self, task):
        return await self.call("CancelTask", id=task["id"])

    async def wait(self, task, state):
        with trio.fail_after(30):
            while state_of(task := await self.get(task)) != state:
                assert state_of(task) not in ("completed", "failed", "canceled", "rejected"), task["status"]
                await trio.sleep(0.02)
        return task

    @asynccontextmanager
    async def open(self, method, **params):
        body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
        async with self.http.stream("POST", self.path, json=body) as response:
            if not response.headers["Content-Type"].startswith("text/event-stream"):
                _result(json.loads(await response.aread()), response.status_code)
            yield Stream(response)

    def stream(self, text="hello", **fields):
        return self.open("SendStreamingMessage", message=message(text, **fields))

    def subscribe(self, task):
        return self.open("SubscribeToTask", id=task["id"])
