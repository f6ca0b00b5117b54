"""The costliest things that one caller can ask of a node. Each raises `WrongReply` unless it gets the right result."""

import resource
import secrets
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from typing import Any

import httpx
import msgspec
import trio

from bench.a2a_work import call
from bench.greedy_agent import MB
from bench.load import Target, WrongReply
from bench.processes import LOAD_CORE, running
from bench.servers import EMAIL, PASSWORD, Node
from bench.suites.memory import watch

AT_ONCE = {"returnImmediately": True}
FORM_MARK = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1"
# Of a reply that is only measured, this much of each end is kept.
ENDS_BYTES = 2000


def expect(holds: object, got: object) -> None:
    if not holds:
        raise WrongReply(str(got)[:300])


def rpc(method: str, **params: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def sending(parts: list[Any], configuration: dict[str, Any] | None = None, **fields: Any) -> dict[str, Any]:
    request = call("SendMessage", "", parts=parts, **fields)
    request["params"]["configuration"] = {"historyLength": 0} | (configuration or {})
    return request


def repeated(item: bytes, count: int) -> msgspec.Raw:
    return msgspec.Raw(b"[%b]" % b",".join([item] * count))


class Heavy:
    """One workspace of one node. `@greedy` is public, and has a tunnel."""

    def __init__(self, stack: ExitStack, node: Node, http: httpx.AsyncClient, key: str) -> None:
        self._stack, self.node, self._http, self._key = stack, node, http, key

    async def post(self, path: str, body: Any, token: str | None = None, **headers: str) -> httpx.Response:
        """With the token "", anonymously."""
        return await self._http.post(path, content=msgspec.json.encode(body), headers=self._headers(token) | headers)

    async def measure(self, handle: str, body: Any, token: str | None = None) -> tuple[int, bytes]:
        """The size and the two ends of a JSON-RPC reply that is too large to keep."""
        size, start, end, content = 0, b"", b"", msgspec.json.encode(body)
        async with self._http.stream(
            "POST", f"/a/{handle}/rpc", content=content, headers=self._headers(token)
        ) as reply:
            async for data in reply.aiter_raw():
                size, start, end = (
                    size + len(data),
                    start or data[:ENDS_BYTES],
                    (end + data[-ENDS_BYTES:])[-ENDS_BYTES:],
                )
        return size, start + end

    async def task(self, handle: str, body: Any, token: str | None = None) -> Any:
        reply = (await self.post(f"/a/{handle}/rpc", body, token)).json()
        expect("result" in reply, reply)
        return reply["result"]["task"]

    async def finished(self, order: str, token: str | None = None) -> str:
        """Has @greedy do something, and returns the task's id."""
        task = await self.task("greedy", sending([{"text": order}], AT_ONCE), token)
        size, ends = await self.measure("greedy", rpc("SubscribeToTask", id=task["id"]), token)
        expect(b"TASK_STATE_COMPLETED" in ends or b"is completed" in ends or size > MB, ends)
        return str(task["id"])

    async def add_address(self, handle: str, **fields: str) -> str:
        return str((await self.post("/api/addresses", {"handle": handle, **fields})).raise_for_status().json()["token"])

    def connect(self, token: str) -> None:
        self._stack.enter_context(
            running(sys.executable, "-m", "bench.greedy_agent", self.node.url, token, core=LOAD_CORE)
        )

    def _headers(self, token: str | None) -> dict[str, str]:
        token = self._key if token is None else token
        return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})


async def at_once(count: int, work: Callable[[], Awaitable[None]]) -> None:
    async with trio.open_nursery() as nursery:
        for _ in range(count):
            nursery.start_soon(work)


async def anonymous_batch(heavy: Heavy) -> None:
    task_id = await heavy.finished("megabytes 60", "")
    size, ends = await heavy.measure("greedy", [rpc("GetTask", id=task_id)] * 50, "")
    expect(size > 60 * MB and b"--max-output-bytes" in ends, (size, ends[-200:]))


async def many_reads(heavy: Heavy) -> None:
    task_id = await heavy.finished("megabytes 60")

    async def read() -> None:
        size, ends = await heavy.measure("greedy", rpc("GetTask", id=task_id))
        expect(size > 60 * MB and ends.endswith(b"}}"), ends)

    await at_once(20, read)


async def many_parts(heavy: Heavy) -> None:
    for count in (600_000, 2_500_000):
        body = call("SendMessage", "", parts=repeated(b'{"text":"x"}', count), metadata={"snake_case": 1})
        _, ends = await heavy.measure("greedy", body)
        expect(b"--max-json-items" in ends, ends)


async def table(heavy: Heavy) -> None:
    row = b'{"order_id":123456,"sku":"AB-1234","quantity":3,"price":19.99,"tags":["a","b"]}'
    size, ends = await heavy.measure("greedy", sending([{"data": repeated(row, 28 * MB // (len(row) + 1))}]))
    expect(size > 27 * MB and b"TASK_STATE_COMPLETED" in ends, ends)


async def too_deep(heavy: Heavy) -> None:
    nest = b"[" * 200 + b"]" * 200
    for data in (b'["",' * 6 * MB + b"0" + b"]" * 6 * MB, b"[%b%b]" % (b'[""],' * 6 * MB, nest)):
        _, ends = await heavy.measure("greedy", sending([{"data": msgspec.Raw(data)}]))
        expect(b"--max-json-depth" in ends, ends)


async def batch_of_long_logs(heavy: Heavy) -> None:
    task_id = await heavy.finished("chunks 30000")
    size, ends = await heavy.measure("greedy", [rpc("GetTask", id=task_id)] * 55)
    expect(size > 30_000 * 20 * 30, (size, ends))


async def slow_forms(heavy: Heavy) -> None:
    schema = {"type": "object", "properties": {"word": {"type": "string", "pattern": "^(a+)+$"}}}
    form = {"data": schema, "metadata": {FORM_MARK: {"type": "input_schema", "id": "f"}}}
    asker = await heavy.add_address("asker")

    async def answer() -> None:
        task = await heavy.task("bench", sending([{"text": "Which word?"}, form], AT_ONCE), asker)
        reply = await heavy.post(f"/api/tasks/{task['id']}/answer", {"data": {"word": "a" * 50 + "!"}})
        expect(reply.status_code in (400, 429, 503), reply.text)

    await at_once(30, answer)


async def login_beside_streams(heavy: Heavy) -> None:
    await heavy.add_address("silent")
    async with trio.open_nursery() as nursery:
        for number in range(20):
            task = await heavy.task(
                "silent", sending([{"text": "wait"}], AT_ONCE), await heavy.add_address(f"w{number}")
            )
            for _ in range(150):
                token = (await heavy.post(f"/api/addresses/w{number}/tokens", {})).raise_for_status().json()["token"]
                await nursery.start(watch, Target(heavy.node.port, "/a/silent/rpc", token), task["id"])
        async with httpx.AsyncClient(base_url=heavy.node.url, trust_env=False) as browser:
            (await browser.post("/api/login", json={"email": EMAIL, "password": PASSWORD})).raise_for_status()
        nursery.cancel_scope.cancel()


async def list_of_long_statuses(heavy: Heavy) -> None:
    context = secrets.token_hex(8)
    for _ in range(20):
        await heavy.measure("greedy", sending([{"text": "status 8"}], contextId=context))
    size, ends = await heavy.measure("greedy", rpc("ListTasks", contextId=context))
    expect(8 * MB < size < 50 * MB, (size, ends))


async def endless_input(heavy: Heavy) -> None:
    await heavy.add_address("unread")
    task = await heavy.task("unread", sending([{"text": "first"}], AT_ONCE))
    for _ in range(15):
        _, ends = await heavy.measure("unread", sending([{"text": "x" * 5 * MB}], AT_ONCE, taskId=task["id"]))
    expect(b"--max-input-bytes" in ends, ends)


async def queue_of_large_tasks(heavy: Heavy) -> None:
    token, parts = await heavy.add_address("late"), [{"text": "brief"}, {"text": "x" * 10 * MB}]
    for _ in range(40):
        await heavy.task("late", sending(parts, AT_ONCE))
    heavy.connect(token)
    done = rpc("ListTasks", status="TASK_STATE_COMPLETED", pageSize=1, historyLength=0)
    while (await heavy.post("/a/late/rpc", done)).json()["result"]["totalSize"] < 40:
        await trio.sleep(0.5)


async def many_turns(heavy: Heavy) -> None:
    task = await heavy.task("greedy", sending([{"text": "ask"}]))
    for _ in range(1200):
        task = await heavy.task("greedy", sending([{"text": "ask"}], taskId=task["id"]))
    expect(task["status"]["state"] == "TASK_STATE_INPUT_REQUIRED", task)


async def keyed_chunks(heavy: Heavy) -> None:
    task = await heavy.task("greedy", sending([{"text": "keyed 20000"}]))
    expect(len(task["artifacts"][0]["metadata"]) == 20_000, task["status"])


async def lone_surrogate(heavy: Heavy) -> None:
    task = await heavy.task("greedy", sending([{"text": "surrogate"}]))
    expect(task["status"]["state"] == "TASK_STATE_FAILED", task)
    await heavy.finished("brief")


async def idempotency_records(heavy: Heavy) -> None:
    token = await heavy.add_address("keyed")
    for number in range(1000):
        (await heavy.post("/v1/agents/register", {}, token, **{"Idempotency-Key": str(number)})).raise_for_status()


async def batch_against_a_short_queue(heavy: Heavy) -> None:
    """For a node with `--max-queued-tasks 10`."""
    await heavy.add_address("away")
    replies = (await heavy.post("/a/away/rpc", [sending([{"text": "x"}], AT_ONCE) for _ in range(100)])).json()
    expect((accepted := sum("result" in reply for reply in replies)) == 10, f"{accepted} were accepted")


async def no_files_left(heavy: Heavy) -> None:
    pid = heavy.node.process.pid
    before = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    taken = {int(entry.name) for entry in await trio.Path(f"/proc/{pid}/fd").iterdir()}
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (min(set(range(len(taken) + 1)) - taken), before[1]))
    try:
        async with httpx.AsyncClient(base_url=heavy.node.url, trust_env=False) as newcomer:
            expect((reply := await newcomer.get("/healthz")).status_code == 503, reply.text)
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, before)
