"""A stand-in for OpenAI and Anthropic. Their own clients' types check each reply, and it keeps its own bill."""

import json
import math
from dataclasses import dataclass, field
from fractions import Fraction
from ipaddress import ip_network

import anthropic
import openai
import trio
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from posthouse.providers.outbound import OutboundSettings
from tests.support.credits import ok
from tests.support.inbox import Desk
from tests.support.local_server import LocalServer
from tests.support.node import bearer, eventually

PROVIDER_KEY = "sk-the-operators-own-key"
LOOPBACK = OutboundSettings(allow_private=(ip_network("127.0.0.1/32"),))
GPT, CLAUDE = "gpt-4o-mini", "claude-sonnet-4-5"
DOLLAR = 100_000_000
HELLO = [{"role": "user", "content": "Say hello"}]

# The makers' list prices in microcredits a token, written down apart from the data that the node reads.
RATES = {
    GPT: {"input": 15, "read": Fraction(15, 2), "output": 60},
    "text-embedding-3-small": {"input": 2},
    CLAUDE: {"input": 300, "read": 30, "write": 375, "write_1h": 600, "output": 1500, "searches": 1_000_000},
    "house": {"input": 100, "output": 1000},
}
_ANTHROPIC_EVENT, _RESPONSE_EVENT = TypeAdapter(anthropic.types.RawMessageStreamEvent), TypeAdapter(ResponseStreamEvent)


@dataclass
class Script:
    """What the model does next. `input` is what is neither read from the cache nor written to it."""

    input: int = 12
    output: int = 5
    read: int = 0
    write: int = 0
    write_1h: int = 0
    reasoning: int = 0
    searches: int = 0
    reports_usage: bool = True
    # A stream stops after this many words until the caller hangs up. With `breaks`, it hangs up itself.
    stops_after: int | None = None
    breaks: bool = False
    gate: trio.Event | None = None
    extra: dict = field(default_factory=dict)


def checked(model, document):
    model.model_validate(document, strict=True)
    return document


class Provider:
    def __init__(self, nursery):
        self.server, self.script = LocalServer(nursery), Script()
        self.server.handle, self.url = self._serve, self.server.url
        self.bill_uc, self.requests, self.hang_ups, self.open, self.most_open = 0, [], 0, 0, 0

    async def _serve(self, visit):
        body, path = json.loads(await visit.read() or b"{}"), visit.target.partition("?")[0]
        if visit.method == "POST" and not body:
            return None  # The node hung up before it had sent it.
        key = visit.headers.get("x-api-key") or visit.headers.get("authorization", "").removeprefix("Bearer ")
        if key != PROVIDER_KEY:
            return await self._json(visit, {"error": {"message": f"Incorrect API key provided: {key}"}}, 401)
        if path == "/v1/models":
            return await self._json(visit, {"object": "list", "data": [{"id": GPT, "object": "model"}]})
        if path == "/v1/messages/count_tokens":
            return await self._json(visit, {"input_tokens": 12})
        if "stream_options" in body and not body.get("stream"):
            return await self._json(visit, {"error": {"message": "stream_options needs stream"}}, 400)
        self.requests.append(body)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            if self.script.gate is not None:
                await self.script.gate.wait()
            caps = [body.get(name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens")]
            output = min(filter(None, [self.script.output, *caps]))
            answer = {"completions": self._chat, "responses": self._response, "embeddings": self._embedding}
            whole, events = answer.get(path.rpartition("/")[2], self._message)(body, self.script, output)
            counts = vars(self.script) | {"output": output}
            self.bill_uc += math.ceil(sum(rate * counts[name] for name, rate in RATES[body["model"]].items()))
            await (self._stream(visit, events) if body.get("stream") else self._json(visit, whole))
        finally:
            self.open -= 1

    async def _json(self, visit, document, status=200):
        await visit.start(status, {"content-type": "application/json", "set-cookie": "a=b", "request-id": "req_1"})
        await visit.write(json.dumps(document).encode(), more=False)

    async def _stream(self, visit, events):
        await visit.start(200, {"content-type": "text/event-stream; charset=utf-8"})
        words = 0
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event and event != "[DONE]" else ""
            text = f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            if b'"word"' in text and (words := words + 1) - 1 == self.script.stops_after:
                if not self.script.breaks:
                    await visit.hung_up()
                    self.hang_ups += 1
                return
            # In two pieces, as a network may cut it.
            await visit.write(text[:40])
            await visit.write(text[40:] or b"")
        await visit.write(b"", more=False)

    def _chat(self, body, script, output):
        head = {"id": "c1", "created": 1, "model": body["model"], **script.extra}
        usage = {
            "prompt_tokens": script.input + script.read,
            "completion_tokens": output,
            "total_tokens": script.input + script.read + output,
            "prompt_tokens_details": {"cached_tokens": script.read},
            "completion_tokens_details": {"reasoning_tokens": script.reasoning},
        }
        message, deltas, reason = {"content": "word" * output}, [{"content": "word"}] * output, "stop"
        if body.get("tools") and body["messages"][-1]["role"] != "tool":
            function = {"name": body["tools"][0]["function"]["name"], "arguments": '{"city": "Oslo"}'}
            call = {"id": "t1", "type": "function", "function": function}
            message, deltas, reason = {"tool_calls": [call]}, [{"tool_calls": [call | {"index": 0}]}], "tool_calls"
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
        whole = head | {
            "object": "chat.completion",
            "choices": [choice],
            "usage": usage if script.reports_usage else None,
        }
        head |= {"object": "chat.completion.chunk", "usage": None}
        chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in [{"role": "assistant"}, *deltas]]
        chunks.append(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
        if script.reports_usage and (body.get("stream_options") or {}).get("include_usage"):
            chunks.append(head | {"choices": [], "usage": usage})
        streamed = [checked(ChatCompletionChunk, chunk) for chunk in chunks] if body.get("stream") else []
        return checked(ChatCompletion, whole), [*streamed, "[DONE]"]

    def _response(self, body, script, output):
        text = {"type": "output_text", "text": "word" * output, "annotations": []}
        item = {"id": "m1", "type": "message", "role": "assistant", "status": "completed", "content": [text]}
        usage = {
            "input_tokens": script.input + script.read,
            "output_tokens": output,
            "total_tokens": script.input + script.read + output,
            "input_tokens_details": {"cached_tokens": script.read, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": script.reasoning},
        }
        begun = {
            "id": "r1",
            "object": "response",
            "created_at": 1.0,
            "model": body["model"],
            "output": [],
            "usage": None,
        }
        begun |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        whole = checked(Response, begun | {"output": [item], "usage": usage, "status": "completed"})
        delta = {"item_id": "m1", "output_index": 0, "content_index": 0, "delta": "word", "logprobs": []}
        events = [
            {"type": "response.created", "response": begun},
            *[{"type": "response.output_text.delta", **delta}] * output,
            {"type": "response.completed", "response": whole},
        ]
        events = [event | {"sequence_number": number} for number, event in enumerate(events)]
        return whole, [event for event in events if _RESPONSE_EVENT.validate_python(event)]

    def _embedding(self, body, script, output):
        usage = {"prompt_tokens": script.input, "total_tokens": script.input}
        data = [{"object": "embedding", "index": 0, "embedding": [0.5]}]
        whole = {"object": "list", "model": body["model"], "data": data, "usage": usage}
        return checked(openai.types.CreateEmbeddingResponse, whole), []

    def _message(self, body, script, output):
        usage = {
            "input_tokens": script.input,
            "cache_read_input_tokens": script.read,
            "cache_creation_input_tokens": script.write + script.write_1h,
            "cache_creation": {"ephemeral_5m_input_tokens": script.write, "ephemeral_1h_input_tokens": script.write_1h},
        }
        at_end = {
            "output_tokens": output,
            "server_tool_use": {"web_search_requests": script.searches, "web_fetch_requests": 0},
        }
        at_end |= script.extra
        block, empty, reason = {"type": "text", "text": "word" * output}, {"text": ""}, "end_turn"
        deltas = [{"type": "text_delta", "text": "word"}] * output
        if "input_schema" in str(body.get("tools")) and "tool_result" not in str(body["messages"][-1]):
            block = {"type": "tool_use", "id": "t1", "name": body["tools"][0]["name"], "input": {"city": "Oslo"}}
            empty, reason, deltas = (
                {"input": {}},
                "tool_use",
                [{"type": "input_json_delta", "partial_json": '{"city": "Oslo"}'}],
            )
        head = {"id": "m1", "type": "message", "role": "assistant", "model": body["model"]}
        whole = head | {"content": [block], "stop_reason": reason, "usage": usage | at_end}
        events = [
            {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block | empty},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": at_end},
            {"type": "message_stop"},
        ]
        return checked(anthropic.types.Message, whole), [e for e in events if _ANTHROPIC_EVENT.validate_python(e)]


class Studio:
    """A node with the services `openai` and `anthropic`, and alice's agent `writer`, which has $10."""

    @classmethod
    async def open(cls, node):
        self = cls()
        self.node, self.provider, self.operator = node, Provider(node.nursery), node.operator()
        self.alice = await node.add_person("alice")
        self.desk, self.browser = Desk(node, self.alice), await node.sign_in(self.alice)
        self.writer = await self.add_agent("writer")
        ok(await self.add("openai", url=f"{self.provider.url}/v1", prices=["house=1,10"]))
        ok(await self.add("anthropic", format="anthropic"))
        return self

    async def add(self, name, **fields):
        service = {"name": name, "format": "openai", "url": self.provider.url, "key": PROVIDER_KEY}
        return await self.operator.post("/services", json=service | fields)

    async def add_agent(self, handle, granted_uc=10 * DOLLAR):
        agent = await self.node.add_agent(self.alice, handle)
        if granted_uc:
            ok(await self.operator.post("/credits/grant", json={"handle": handle, "amountUc": str(granted_uc)}))
        return agent

    def options(self, name, token=None, task=None):
        headers = {"Lagrange-Task": task["id"]} if task else {}
        return {
            "base_url": f"{self.node.url}/s/{name}",
            "api_key": token or self.writer.token,
            "default_headers": headers,
        }

    def openai(self, name="openai", **options):
        return openai.AsyncOpenAI(
            **self.options(name, **options), http_client=openai.DefaultAsyncHttpxClient(trust_env=False)
        )

    def anthropic(self, **options):
        http = anthropic.DefaultAsyncHttpxClient(trust_env=False)
        return anthropic.AsyncAnthropic(**self.options("anthropic", **options), http_client=http)

    async def chat(self, task=None, agent=None, wait=None, **fields):
        """A call of the model `house`, which costs 100 Uc a token in and 1,000 out."""
        headers = bearer((agent or self.writer).token) | ({"Lagrange-Task": task["id"]} if task else {})
        headers |= {} if wait is None else {"Prefer": f"wait={wait}"}
        body = {"model": "house", "messages": HELLO, "max_tokens": 100} | fields
        return await self.node.http.post("/s/openai/chat/completions", json=body, headers=headers)

    async def start_run(self, budget_uc):
        return await self.desk.send("writer", "Write the report", budgetUc=str(budget_uc))

    async def spent_uc(self, agent=None):
        """With nothing still held."""
        balance = ok(await self.node.http.get("/v1/balance", headers=bearer((agent or self.writer).token)))
        assert balance["heldUc"] == "0"
        return int(balance["spentThisMonthUc"])

    async def calls(self):
        """Oldest first, once all have ended."""

        async def ended():
            calls = ok(await self.operator.get("/service-calls?limit=1000"))["calls"]
            return all(call["durationMs"] is not None for call in calls) and [calls[::-1]]

        return (await eventually(ended))[0]

    async def questions(self, count=1):
        async def listed():
            await self.node.system.settle()
            found = ok(await self.browser.get("/api/inbox"))["tasks"]
            return len(found) == count and [found]

        return (await eventually(listed))[0]

    async def decide(self, question, decision, **reply):
        ok(await self.browser.post(f"/api/tasks/{question['id']}/answer", json={"decision": decision, **reply}))

    async def budget(self, run):
        await self.node.system.settle()
        return (await self.desk.get(f"/api/runs/{run['id']}/budgets"))["budgets"][0]

    async def problems(self):
        await self.node.system.settle()
        return [problem for check in ok(await self.operator.get("/verification")) for problem in check["problems"]]
