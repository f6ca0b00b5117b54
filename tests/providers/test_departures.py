"""Agents that depart from A2A, or use its odd corners, in a way that has one clear meaning."""

import json

import pytest

from posthouse.providers.agents.backend import AgentFailed, NotReached, TurnLost
from posthouse.wire.a2a.metadata import PAYMENT
from tests.support.a2a import fold, message, output_of, reason_of, state_of
from tests.support.local_server import LocalServer
from tests.support.node import eventually
from tests.support.scripted_agent import ScriptedAgent, chunk, error, run_turn, said, status, task

WORKING, DONE = {"task": task("WORKING")}, status("COMPLETED")
FOUR = [{"text": "4"}]


@pytest.fixture
def send(node, owner):
    async def send(agent):
        address = await node.add_agent(owner, "odd")
        await node.connect(address, agent.backend(node.client()))
        result = await node.caller(owner, address).call("SendMessage", message=message())
        if "message" in result:
            return result["message"]["parts"][0]["text"]
        assert state_of(result["task"]) == "completed", result
        return output_of(result["task"]) or reason_of(result["task"])

    return send


def completed(**fields):
    return task("COMPLETED", **fields)


REPLIES = {
    "a first chunk that appends": [[WORKING, chunk("4", append=True), DONE]],
    "a last chunk with no parts": [[WORKING, chunk("4"), chunk(append=True, lastChunk=True), DONE]],
    "a last chunk with no parts and no append": [[WORKING, chunk("4"), chunk(lastChunk=True), DONE]],
    "a status message with no parts": [[WORKING, chunk("4"), status("COMPLETED", said("", parts=[]))]],
    "a message with no id or role": [[WORKING, status("COMPLETED", {"parts": FOUR})]],
    "a task with no wrapper": [completed(artifacts=[{"artifactId": "a", "parts": FOUR}])],
    "an artifact with no id": [{"task": completed(artifacts=[{"parts": FOUR}])}],
    "a null beside a part's text": [{"message": said("", parts=[{"text": "4", "data": None}])}],
    "the spelling of 0.3": [{"kind": "task", "id": 7, "status": {"state": "completed", "message": said("4")}}],
    "a flaw in the history": [{"task": completed(artifacts=[{"parts": FOUR}], history=[{"role": "x"}])}],
    "an answer in a working status": [[WORKING, status("WORKING", "Hm"), status("WORKING", "4"), DONE]],
    "an answer only in the history": [[WORKING], completed(), completed(history=[said("4")])],
    "a message before the last status": [[WORKING, {"message": said("4")}, DONE]],
    "a card that promises streaming in vain": [error(-32004), {"message": said("4")}],
    "a lone message": [[{"message": said("4")}]],
}


@pytest.mark.parametrize("script", REPLIES.values(), ids=REPLIES)
async def test_usable_work_is_kept(nursery, send, script):
    assert await send(ScriptedAgent(nursery, *script)) == "4"


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (status("FINISHED"), r"\$\.statusUpdate\.status\.state"),
        ({"artifactUpdate": {"artifact": {"parts": FOUR}}}, "artifactId"),
        ({"message": said("", parts=[{"text": "4", "url": "https://example.com"}])}, "exactly one of"),
    ],
)
async def test_output_with_no_clear_meaning_fails_with_its_place(nursery, node, event, cause):
    with pytest.raises(AgentFailed, match=cause):
        await run_turn(ScriptedAgent(nursery, [event]).backend(node.client()))


async def test_streamed_messages_are_one_reply_with_their_charge(nursery, node):
    charge = {PAYMENT: {"chargeUc": "5"}}
    pieces = [said("The", metadata=charge), said(" answer"), said(" is 4")]
    events = await run_turn(ScriptedAgent(nursery, [{"message": each} for each in pieces]).backend(node.client()))
    last = events[-1]["statusUpdate"]
    assert (fold(events), state_of(last), last["metadata"]) == ("The answer is 4", "completed", charge)


async def test_a_card_with_values_of_the_wrong_type_is_still_used(nursery, node):
    agent = ScriptedAgent(nursery, [DONE], streaming="True")
    agent.card |= {"version": 1.5, "provider": "Acme", "skills": [{"id": "s", "tags": "one", "examples": [{}]}, 3]}
    backend = agent.backend(node.client())
    card = await backend.card()
    assert (card.version, card.provider, [skill.tags for skill in card.skills]) == ("1.5", None, [["one"]])
    await run_turn(backend)
    assert agent.calls[0]["method"] == "SendStreamingMessage"


async def test_what_is_no_card_is_named_as_the_card(nursery, node):
    agent = ScriptedAgent(nursery)
    agent.card = ["no card"]
    with pytest.raises(NotReached, match="invalid card"):
        await run_turn(agent.backend(node.client()))


def redirect(agent, location):
    async def handle(visit):
        if visit.target == "/a2a":
            return await visit.reply(b"", 307, {"Location": location})
        return await agent.answer(visit)

    agent.handle = handle


async def test_a_redirect_is_followed_within_the_origin(nursery, send):
    agent = ScriptedAgent(nursery, [{"message": said("4")}])
    redirect(agent, f"{agent.url}/a2a/")
    assert (await send(agent), agent.visits[-1].target) == ("4", "/a2a/")


@pytest.mark.parametrize("is_loop", [False, True])
async def test_a_redirect_elsewhere_or_in_a_circle_fails(nursery, node, is_loop):
    agent, elsewhere = ScriptedAgent(nursery), LocalServer(nursery)
    redirect(agent, "/a2a" if is_loop else elsewhere.url)
    with pytest.raises(AgentFailed, match="more than 3 times" if is_loop else "another host or port"):
        await run_turn(agent.backend(node.client()))
    assert elsewhere.visits == []


async def test_an_agent_of_0x_always_gets_accepted_output_modes(nursery, node):
    agent = ScriptedAgent(nursery, {"kind": "task", "id": "t", "status": {"state": "completed"}})
    agent.card = {"url": "/"}
    await run_turn(agent.backend(node.client()))
    assert agent.calls[0]["params"]["configuration"]["acceptedOutputModes"] == []


async def test_a_response_needs_no_jsonrpc_or_id(nursery, send):
    agent = ScriptedAgent(nursery)
    body = json.dumps({"result": {"message": said("4")}}).encode()
    agent.handle = lambda visit: agent.answer(visit) if visit.method == "GET" else visit.reply(body)
    assert await send(agent) == "4"


@pytest.mark.parametrize("refusal", [error(-32602), 400, error(-32603, "Context c-1 not found")])
async def test_a_context_that_is_refused_is_left_to_the_agent(nursery, node, refusal):
    agent = ScriptedAgent(nursery, refusal, [{"task": task("WORKING", contextId="own")}, chunk("4"), DONE])
    events = await run_turn(agent.backend(node.client()), message(contextId="ours"))
    assert [sent.get("contextId") for sent in agent.messages] == ["ours", None]
    assert [update["contextId"] for event in events for update in event.values()] == ["own"] * 3


async def test_work_that_failed_is_not_tried_again_without_its_context(nursery, node):
    agent = ScriptedAgent(nursery, error(-32603, "the model's context window is full"))
    with pytest.raises(AgentFailed, match="window is full"):
        await run_turn(agent.backend(node.client()), message(contextId="ours"))
    assert len(agent.messages) == 1


def stream_ending_in(agent, ending):
    async def handle(visit):
        if visit.method == "GET":
            return await agent.answer(visit)
        first, last = (b"data: " + json.dumps({"result": {"message": said(text)}}).encode() for text in "42")
        return await visit.reply(first + b"\n\n" + ending(last), 200, {"Content-Type": "text/event-stream"})

    agent.handle = handle
    return agent


@pytest.mark.parametrize("rest", [b"", b"\n", b"\n\ndata:\n\ndata: [DONE]\n\n"])
async def test_a_stream_may_end_loosely(nursery, send, rest):
    assert await send(stream_ending_in(ScriptedAgent(nursery), lambda last: last + rest)) == "42"


async def test_a_stream_that_ends_within_an_event_is_a_lost_turn(nursery, node):
    with pytest.raises(TurnLost):
        await run_turn(stream_ending_in(ScriptedAgent(nursery), lambda last: last[:-9]).backend(node.client()))


async def test_an_agents_own_context_outlasts_its_tunnel(nursery, node, owner):
    reply = [{"task": completed(contextId="own", artifacts=[{"artifactId": "a", "parts": FOUR}])}]
    agent, address = ScriptedAgent(nursery, error(-32602), reply), await node.add_agent(owner, "odd")
    caller = node.caller(owner, address)

    async def has_left():
        return not (await node.presence(address)).sessions

    for context_id in ("one", "one", "two"):
        tunnel = await node.connect(address, agent.backend(node.client()))
        assert (await caller.send(contextId=context_id))["contextId"] == context_id
        tunnel.stop()
        await eventually(has_left)
    refused, *later = [sent.get("contextId") for sent in agent.messages]
    assert later[:2] == [None, "own"] and later[2] not in (refused, "own")
