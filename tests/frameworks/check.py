"""Real frameworks behind a tunnel, and as callers. `make frameworks` installs them, and runs this file.

What a framework cannot do is marked as a strict expected failure, so that docs/frameworks.md cannot fall behind.
"""

import json
import time
from uuid import uuid4

import httpx
import pytest

from tests.support.a2a import message, output_of, state_of
from tests.support.processes import ROOT, Processes, free_port, wait_until

AGENTS = ROOT / "tests/frameworks/agents"
# `+defaults` is the same server without the options that make it stream and keep conversations.
SERVERS = [
    "pydantic_ai",
    "pydantic_ai_06",
    "strands",
    "strands+defaults",
    "agent_framework",
    "agent_framework+defaults",
    "adk",
    "adk+defaults",
    "langgraph",
]
NO_APPROVALS = "its server completes the task without asking"
NO_CANCEL = "its worker ignores a cancel"
CANNOT = {
    "stream": {
        "pydantic_ai_06": "its server has no streaming",
        "adk+defaults": "the model is not asked to stream",
        "agent_framework+defaults": "the model is not asked to stream",
    },
    "approval": dict.fromkeys(("pydantic_ai", "pydantic_ai_06", "agent_framework"), NO_APPROVALS),
    "context": {"agent_framework+defaults": "each task gets an empty session"},
    "cancel": dict.fromkeys(("pydantic_ai", "pydantic_ai_06"), NO_CANCEL),
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


def each(ability, names=SERVERS):
    marks = {
        name: pytest.mark.xfail(reason=why, raises=AssertionError, strict=True)
        for name, why in CANNOT.get(ability, {}).items()
    }
    cases = [pytest.param(name, marks=marks.get(name) or marks.get(name.partition("+")[0], ())) for name in names]
    return pytest.mark.parametrize("agent", cases, indirect=True, scope="module")


def program(framework, name="python"):
    return ROOT / ".frameworks" / framework / "bin" / name


def source(framework):
    return AGENTS / f"on_{framework.removesuffix('_06')}.py"


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("node")) as processes:
        yield processes.node()


class Served:
    """A framework's server behind a tunnel, and alice, who sends it tasks."""

    def __init__(self, node, processes, name):
        self._processes, self._name, self._port = processes, name, free_port()
        self.http = httpx.Client(base_url=node.url, headers={"Authorization": f"Bearer {node.key}"}, timeout=30)
        self._path = f"/a/agent-{self._port}/rpc"
        url = self.start()
        self.tunnel = node.tunnel(node.add_agent(f"agent-{self._port}"), "--to", url)

    def start(self):
        framework, _, has_defaults = self._name.partition("+")
        env, url = NO_TELEMETRY | ({"DEFAULTS": "1"} if has_defaults else {}), f"http://127.0.0.1:{self._port}"
        command = [program(framework), source(framework), "serve", self._port]
        if framework == "langgraph":
            config = {"dependencies": [str(AGENTS)], "graphs": {"scripted": f"{source(framework)}:graph"}}
            (self._processes.folder / "langgraph.json").write_text(json.dumps(config))
            command = [program(framework, "langgraph"), "dev", "--no-browser", "--no-reload", "--port", self._port]
        self.server = self._processes.start(*command, env=env)
        self.server.wait_for_port(self._port)
        if framework != "langgraph":
            return url
        (assistant,) = httpx.post(f"{url}/assistants/search", json={}, timeout=60).json()
        return f"{url}/.well-known/agent-card.json?assistant_id={assistant['assistant_id']}"

    def call(self, method, **params):
        return self.http.post(self._path, json=_call(method, params)).json()["result"]

    def send(self, text, **fields):
        return self.call("SendMessage", message=message(text, **fields))["task"]

    def stream(self, text):
        with self.http.stream(
            "POST", self._path, json=_call("SendStreamingMessage", {"message": message(text)})
        ) as sse:
            return [json.loads(line[5:])["result"] for line in sse.iter_lines() if line.startswith("data:")]

    def question(self, task):
        assert state_of(task) == "input-required", task
        return self.http.get(f"/api/tasks/{task['id']}").json()

    def answer(self, task, **reply):
        """Answers as the inbox does, and returns the task once it has stopped again."""
        self.http.post(f"/api/tasks/{task['id']}/answer", json=reply).raise_for_status()
        wait_until(lambda: state_of(self.call("GetTask", id=task["id"])) not in ("submitted", "working"))
        return self.call("GetTask", id=task["id"])


def _call(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def text_in(holder):
    return "".join(part.get("text", "") for part in holder.get("parts", []))


def result_of(task):
    assert state_of(task) == "completed", task
    return (output_of(task) or text_in(task["status"].get("message", {}))).strip()


@pytest.fixture(scope="module")
def agent(request, shared, tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("agent")) as processes:
        served = Served(shared, processes, request.param)
        yield served
        served.tunnel.kill()


@each("reply")
def test_the_whole_reply_arrives_once(agent):
    assert result_of(agent.send("count")) == "one two three"


@each("stream")
def test_the_reply_streams(agent):
    updates = [update for event in agent.stream("count")[1:] for update in event.values()]
    pieces = [text_in(update.get("artifact") or update["status"].get("message", {})) for update in updates]
    assert "one " in pieces


@each("question", [name for name in SERVERS if not name.startswith(("pydantic_ai", "agent_framework"))])
def test_a_question_is_shown_and_answered(agent):
    task = agent.send("ask")
    assert "Which city?" in agent.question(task)["question"]
    result = result_of(agent.answer(task, text="Oslo"))
    assert result.startswith("The tool said") and "Oslo" in result


@pytest.mark.parametrize("decision", ["approve", "reject"])
@each("approval")
def test_a_tool_runs_only_if_approved(agent, decision):
    runs, task = agent.server.output.count("deleted /old"), agent.send("delete")
    question = agent.question(task)
    assert question["approval"] and "delete" in question["question"] and "/old" in question["question"]
    assert "not accepted" in agent.question(agent.answer(task, text="perhaps"))["question"]
    assert agent.server.output.count("deleted /old") == runs
    result_of(agent.answer(task, decision=decision))
    assert agent.server.output.count("deleted /old") == runs + (decision == "approve")


@each("restart", ["strands", "adk"])
def test_a_server_that_has_forgotten_its_question_gets_the_earlier_messages(agent):
    task = agent.send("ask")
    agent.server.kill()
    agent.start()
    assert result_of(agent.answer(task, text="Oslo")) == "I remember"


@each("context")
def test_a_second_task_goes_on_with_the_conversation(agent):
    context_id = str(uuid4())
    assert [result_of(agent.send("hello", contextId=context_id)) for _ in range(2)] == ["turn 1", "turn 2"]
    assert result_of(agent.send("hello")) == "turn 1"


@each("cancel")
def test_a_cancel_stops_the_model(agent):
    def ticks():
        return agent.server.output.count("tick")

    before = ticks()
    task = agent.call("SendMessage", message=message("go on"), configuration={"returnImmediately": True})["task"]
    wait_until(lambda: ticks() > before + 5)
    assert state_of(agent.call("CancelTask", id=task["id"])) == "canceled"
    time.sleep(3)
    stopped_at = ticks()
    time.sleep(1)
    assert ticks() == stopped_at < before + 100


@pytest.fixture(scope="module")
def echo(shared):
    shared.tunnel(shared.add_agent("echo"), "--echo")
    return f"{shared.url}/a/echo"


MIXED_VERSIONS = pytest.mark.xfail(reason="it calls a method of 0.3, and expects a result of 1.0", strict=True)
CALLERS = [pytest.param("pydantic_ai", marks=MIXED_VERSIONS), "pydantic_ai_06", "strands", "agent_framework", "adk"]


@pytest.mark.parametrize("framework", CALLERS)
def test_its_client_calls_an_address(processes, shared, echo, framework):
    caller = processes.start(program(framework), source(framework), "call", echo, shared.key, env=NO_TELEMETRY)
    caller.wait_for("reply: ping\n")
