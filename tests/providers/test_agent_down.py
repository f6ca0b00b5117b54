"""What the A2A back end makes of an agent that is down, is cut off, or has forgotten a task."""

import json
import socket

import httpx
import pytest
import trio

from posthouse.providers.agents import a2a_agent
from posthouse.providers.agents.a2a_agent import A2AAgent
from posthouse.providers.agents.a2a_client import A2AClient
from posthouse.providers.agents.backend import AgentFailed, NotReached, TurnLost
from posthouse.providers.httpx_internals import PooledTransport
from tests.support.a2a import fold, message, reason_of, state_of
from tests.support.scripted_agent import CUT, ScriptedAgent, chunk, error, run_turn, said, status, task

WORKING, WAITING = {"task": task("WORKING")}, task("INPUT_REQUIRED", "Which city?")
DONE = [{"task": task("COMPLETED")}]


@pytest.fixture
async def http():
    async with httpx.AsyncClient(transport=PooledTransport(httpx.create_ssl_context(verify=False))) as client:
        yield client


async def answer(agent, http, **fields):
    fields.setdefault("history", [message("Book a trip"), said("Which city?")])
    return await run_turn(agent.backend(http), message("Oslo", taskId="theirs"), followUp=True, **fields)


async def test_an_agent_that_does_not_listen_is_not_reached(http):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        backend = A2AAgent(A2AClient(http, f"http://127.0.0.1:{reserved.getsockname()[1]}", {}))
        for attempt in (backend.card, lambda: run_turn(backend)):
            with pytest.raises(NotReached, match=r"^The agent is unreachable: the connection to it failed\.$"):
                await attempt()


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (None, "for its card with HTTP 404"),
        ({"url": "http://127.0.0.1:port/"}, "is not valid"),
        ({"url": "/\x00"}, "is not valid"),
        ({"name": "x"}, "offers neither"),
    ],
)
async def test_an_agent_without_a_usable_card_is_not_reached(nursery, http, card, cause):
    agent = ScriptedAgent(nursery)
    agent.card = card
    with pytest.raises(NotReached, match=cause):
        await run_turn(agent.backend(http))


async def test_a_kept_alive_connection_that_the_agent_closed_as_it_stopped_costs_no_attempt(nursery, http):
    (listener,) = await trio.open_tcp_listeners(0, host="127.0.0.1")
    backend = A2AAgent(A2AClient(http, f"http://127.0.0.1:{listener.socket.getsockname()[1]}", {}))
    card, connections = json.dumps({"url": "/"}).encode(), []

    async def serve_the_card():
        async with listener:
            connections.append(await listener.accept())
        await connections[0].receive_some()
        await connections[0].send_all(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(card), card))

    nursery.start_soon(serve_the_card)
    await backend.card()
    await connections[0].aclose()
    with pytest.raises(NotReached):
        await run_turn(backend)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [
        ([502], NotReached),
        ([503], NotReached),
        ([429], NotReached),
        ([504], TurnLost),
        ([[CUT]], TurnLost),
        ([[]], TurnLost),
        ([[{"message": said("The")}, CUT]], TurnLost),
        ([[WORKING, CUT], 503], TurnLost),
        ([[WORKING, CUT], error(-32001)], TurnLost),
        ([[WORKING, CUT], error(-32601)], TurnLost),
        ([[WORKING], error(-32601)], AgentFailed),
        ([[WORKING, error(-32603)]], AgentFailed),
        ([[{"neither": 1}]], AgentFailed),
        ([500], AgentFailed),
        ([404], AgentFailed),
    ],
)
async def test_only_the_agents_own_word_fails_a_task(nursery, http, script, outcome):
    with pytest.raises(outcome) as raised:
        await run_turn(ScriptedAgent(nursery, *script).backend(http))
    assert "127.0.0.1" not in str(raised.value)


async def test_a_proxy_that_answers_404_for_everything_has_no_agent_behind_it(nursery, http):
    agent = ScriptedAgent(nursery, 404)
    backend = agent.backend(http)
    await backend.card()
    agent.card = None
    with pytest.raises(NotReached):
        await run_turn(backend)


async def test_a_task_is_followed_through_a_broken_stream_and_failed_polls(nursery, http):
    finished = task("COMPLETED", artifacts=[chunk("a", "b")["artifactUpdate"]["artifact"]])
    agent = ScriptedAgent(nursery, [WORKING, chunk("a"), CUT], 429, 502, error(-32603), finished)
    events = await run_turn(agent.backend(http, patience_s=30))
    assert (fold(events), state_of(events[-1]["statusUpdate"]), len(agent.messages)) == ("ab", "completed", 1)


@pytest.mark.parametrize("script", [[error(-32001)], [WAITING, error(-32001), error(-32001)]])
async def test_an_agent_that_has_forgotten_a_task_gets_the_earlier_messages(nursery, http, script):
    agent = ScriptedAgent(nursery, *script, DONE)
    await answer(agent, http)
    sent = agent.messages[-1]
    assert "taskId" not in sent
    assert "".join(part["text"] for part in sent["parts"]).endswith(
        "User: Book a trip\n\nAgent: Which city?\n\nUser: Oslo"
    )


async def test_an_answer_is_never_sent_as_the_request(nursery, http):
    agent = ScriptedAgent(nursery, error(-32001), DONE)
    with pytest.raises(AgentFailed, match="has forgotten this task"):
        await answer(agent, http, history=None)
    assert agent.messages == []


async def test_an_answer_that_got_through_in_a_lost_attempt_is_not_sent_again(nursery, http):
    agent = ScriptedAgent(nursery, task("COMPLETED"))
    assert (state_of((await answer(agent, http))[-1]["statusUpdate"]), agent.messages) == ("completed", [])


@pytest.mark.parametrize("refusal", [error(-32603), 500, [{"task": WAITING}, error(-32603)]])
async def test_an_answer_that_is_refused_once_is_sent_again(nursery, http, refusal):
    agent = ScriptedAgent(nursery, WAITING, refusal, WAITING, [status("COMPLETED")])
    assert [state_of(event["statusUpdate"]) for event in await answer(agent, http)] == ["completed"]


@pytest.mark.parametrize(("code", "tries"), [(-32603, 2), (-32602, 1)])
async def test_a_task_whose_answer_stays_refused_still_waits(nursery, http, monkeypatch, code, tries):
    monkeypatch.setattr(a2a_agent, "ANSWER_RETRIES_S", [0])
    agent = ScriptedAgent(nursery, WAITING, *[error(code, "not a city"), WAITING] * tries)
    (event,) = await answer(agent, http)
    update = event["statusUpdate"]
    assert (state_of(update), len(agent.messages)) == ("input-required", tries)
    assert "not a city" in reason_of(update) and update["status"]["message"]["parts"][1] == {"text": "Which city?"}
