"""Questions shaped as the frameworks shape them, from the inbox's side. `make frameworks` runs the real ones."""

import pytest

from posthouse.wire.a2a.metadata import DECISION
from tests.support.a2a import message, reason_of, state_of
from tests.support.inbox import APPROVAL, Desk
from tests.support.scripted_agent import ScriptedAgent, run_turn, said, status, task

DELETE = {"name": "delete", "args": {"path": "/old"}}
APPROVE, REJECT = ({"parts": [{"text": each}], "metadata": {DECISION: each}} for each in ("approve", "reject"))
OSLO = {"parts": [{"text": "Oslo"}]}


def adk(name, args):
    metadata = {"adk_type": "function_call", "adk_is_long_running": True}
    question = said("", parts=[{"data": {"id": "c1", "name": name, "args": args}, "metadata": metadata}])
    return [status("INPUT_REQUIRED", question)]


def adk_response(name, response):
    return [{"data": {"id": "c1", "name": name, "response": response}, "metadata": {"adk_type": "function_response"}}]


def strands(name):
    parts = [{"text": "Agent requires input"}, {"data": {"interrupts": [{"interruptId": "i1", "name": name}]}}]
    return [status("INPUT_REQUIRED", said("", parts=parts))]


def strands_response(value):
    return [{"data": {"interruptResponse": {"interruptId": "i1", "response": value}}}]


def langgraph(*values):
    parts = [{"data": {"id": f"i{number}", "value": value}} for number, value in enumerate(values)]
    artifact = {"artifactId": "a", "name": "Interrupt", "parts": parts}
    return [{"artifactUpdate": {"taskId": "theirs", "artifact": artifact}}, status("INPUT_REQUIRED")]


def resume(value):
    return [{"data": {"resume": value}}]


CONFIRM, INPUT = "adk_request_confirmation", "adk_request_input"
ADK_APPROVAL, ADK_QUESTION = adk(CONFIRM, {"originalFunctionCall": DELETE}), adk(INPUT, {"message": "Which city?"})
STRANDS_APPROVAL, REVIEW = strands("strands:human-in-the-loop"), langgraph({"action_requests": [DELETE] * 2})
ADK_OWN = adk_response(CONFIRM, {"confirmed": True, "payload": 1})


async def ask_and_answer(nursery, node, asking, answer):
    waiting = task("INPUT_REQUIRED", asking[-1]["statusUpdate"]["status"].get("message"))
    agent = ScriptedAgent(nursery, asking, waiting, [status("COMPLETED")])
    backend, request = agent.backend(node.client()), message()
    question = (await run_turn(backend, request))[-1]["statusUpdate"]["status"]["message"]
    events = await run_turn(backend, message(taskId="theirs", **answer), followUp=True, history=[request, question])
    return agent, events[-1]["statusUpdate"]


@pytest.mark.parametrize(
    ("asking", "answer", "sent"),
    [
        (ADK_APPROVAL, APPROVE, adk_response(CONFIRM, {"confirmed": True})),
        (ADK_APPROVAL, REJECT, adk_response(CONFIRM, {"confirmed": False})),
        (ADK_APPROVAL, {"parts": [{"text": "Yes."}]}, adk_response(CONFIRM, {"confirmed": True})),
        (ADK_APPROVAL, {"parts": ADK_OWN}, ADK_OWN),
        (ADK_QUESTION, OSLO, adk_response(INPUT, {"result": "Oslo"})),
        (ADK_QUESTION, {"parts": [{"data": {"city": "Oslo"}}]}, adk_response(INPUT, {"city": "Oslo"})),
        (strands("ask"), OSLO, strands_response("Oslo")),
        (strands("ask"), {"parts": strands_response("t")}, strands_response("t")),
        (STRANDS_APPROVAL, APPROVE, strands_response(True)),
        (STRANDS_APPROVAL, {"parts": [{"text": "no"}]}, strands_response(False)),
        (langgraph("Which city?"), OSLO, OSLO["parts"]),
        (langgraph("Go on?"), REJECT, resume(False)),
        (langgraph("From?", "To?"), OSLO, resume({"i0": "Oslo", "i1": "Oslo"})),
        (langgraph({"form": 1}), {"parts": [{"data": [1]}]}, resume([1])),
        (REVIEW, APPROVE, resume({"decisions": [{"type": "approve"}] * 2})),
        (REVIEW, REJECT, resume({"decisions": [{"type": "reject", "message": "reject"}] * 2})),
        ([status("INPUT_REQUIRED", "Go on?")], REJECT, REJECT["parts"]),
    ],
)
async def test_an_answer_goes_back_in_the_askers_form(nursery, node, asking, answer, sent):
    agent, _ = await ask_and_answer(nursery, node, asking, answer)
    assert agent.messages[-1]["parts"] == sent


@pytest.mark.parametrize("asking", [ADK_APPROVAL, STRANDS_APPROVAL, REVIEW])
async def test_an_approval_with_no_decision_is_asked_again(nursery, node, asking):
    agent, update = await ask_and_answer(nursery, node, asking, {"parts": [{"text": "yes, unless it is big"}]})
    assert (state_of(update), len(agent.messages)) == ("input-required", 1)
    assert '"approve" or "reject"' in reason_of(update) and update["status"]["message"]["metadata"][APPROVAL]


@pytest.mark.parametrize(
    ("asking", "text", "is_approval"),
    [(ADK_APPROVAL, 'Allow delete with {"path": "/old"}?', True), (ADK_QUESTION, "Which city?", False)],
)
async def test_the_inbox_shows_what_adk_asks(nursery, node, owner, asking, text, is_approval):
    address, desk = await node.add_agent(owner, "adk"), Desk(node, owner)
    await node.connect(address, ScriptedAgent(nursery, asking).backend(node.client()))
    question = await desk.until(await desk.send("adk"), "INPUT_REQUIRED")
    assert (question["question"], question["approval"]) == (text, is_approval)
