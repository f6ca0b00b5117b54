"""However a run's calls fan out, they keep to its budget until a person allows more."""

import csv
from collections import Counter

import openai
import pytest
import trio

from tests.support.credits import ok
from tests.support.mcp import model_of
from tests.support.models import DOLLAR, GPT, HELLO, Script
from tests.support.node import bearer, eventually
from tests.support.puppet import Puppet
from tests.support.workspaces import add_member


async def all_at_once(*calls):
    responses = []

    async def make(call):
        responses.append(await call())

    async with trio.open_nursery() as nursery:
        for call in calls:
            nursery.start_soon(make, call)
    return Counter(response.status_code for response in responses)


async def test_200_parallel_calls_of_several_agents_never_pass_one_budget_and_match_the_bill(studio, nursery):
    studio.provider.script, budget_uc = Script(output=60, gate=trio.Event()), 6_000_000
    run = await studio.start_run(budget_uc)
    workers = [(studio.writer, run)]
    for handle in ("ann", "bob", "cy"):
        agent = await studio.add_agent(handle)
        workers.append((agent, await studio.node.caller(studio.writer, agent, Lagrange_Task=run["id"]).start()))
    calls = [
        lambda agent=agent, task=task, stream=stream: studio.chat(task, agent, wait=0, stream=stream)
        for agent, task in workers
        for stream in [False] * 45 + [True] * 5
    ]

    async def answer_once_the_budget_is_full():
        await eventually(lambda: studio.provider.open >= 48)
        studio.provider.script.gate.set()

    nursery.start_soon(answer_once_the_budget_is_full)
    statuses = await all_at_once(*calls)
    spent_uc = sum([await studio.spent_uc(agent) for agent, _ in workers])
    assert set(statuses) == {200, 402} and spent_uc == studio.provider.bill_uc == statuses[200] * 61_200
    # What is left would not hold one more call.
    assert budget_uc - 125_000 < spent_uc <= budget_uc
    assert (await studio.budget(run))["usedUc"] == str(spent_uc)
    (question,) = await studio.questions()
    assert "on house at openai" in str(question)
    assert (await studio.desk.get(f"/api/runs/{run['id']}"))["run"]["cost"] == {"credits": str(spent_uc / 10**6)}


async def test_calls_whose_holds_do_not_fit_together_wait_for_each_other_and_ask_nobody(studio):
    run = await studio.start_run(300_000)
    assert await all_at_once(*[lambda: studio.chat(run, wait=0)] * 20) == {200: 20}
    assert studio.provider.most_open <= 2 and await studio.questions(0) == []


async def test_calls_wait_for_each_other_on_an_account_with_little_credit_too(studio):
    poor = await studio.add_agent("poor", 300_000)
    assert await all_at_once(*[lambda: studio.chat(agent=poor)] * 20) == {200: 20}
    refused = await studio.chat(agent=poor, max_tokens=500)
    assert (refused.status_code, refused.json()["error"]["code"]) == (402, "INSUFFICIENT_FUNDS")


async def test_welcome_credit_does_not_pay_and_the_owners_controls_apply(studio):
    guest = await studio.add_agent("guest", 0)
    ok(await studio.node.http.post("/v1/agents/register", json={}, headers=bearer(guest.token)))
    assert "welcome credit" in (await studio.chat(agent=guest)).text
    caps = f"/v1/owner/agents/{studio.writer.id}/caps"
    ok(await studio.browser.patch(caps, json={"requireBudgetedRun": True, "perTransactionUc": "2000000"}))
    assert (await studio.chat()).json()["error"]["code"] == "APPROVAL_REQUIRED"
    lowered = await studio.chat(await studio.start_run(DOLLAR), max_tokens=5000)
    assert 1900 < int(lowered.headers["Posthouse-Output-Cap"]) < 2000


async def test_the_output_cap_is_lowered_to_what_is_left_and_the_timeline_says_so(studio):
    studio.provider.script = Script(output=1500)
    run = await studio.start_run(3_000_000)
    response = await studio.chat(run, max_tokens=8000, n=2)
    cap = int(response.headers["Posthouse-Output-Cap"])
    assert 1450 < cap < 1500 and studio.provider.requests[-1]["max_tokens"] == cap
    added = await studio.chat(run, max_tokens=None)
    assert studio.provider.requests[-1]["max_tokens"] == int(added.headers["Posthouse-Output-Cap"]) > 1024
    assert (await studio.chat(run, wait=0, max_tokens=8000)).status_code == 402
    entries = (await studio.desk.get(f"/api/runs/{run['id']}"))["entries"]
    first, _ = [entry for entry in entries if entry["kind"] == "charge"]
    assert first["summary"].startswith(f"house at openai: 12 tokens in, {cap:,} out, ")
    assert f"capped at {cap:,}" in first["summary"] and first["data"]["call"]["outputCap"] == cap


async def test_a_yes_lets_the_waiting_calls_go_on_for_as_much_again(studio, nursery):
    studio.provider.script = Script(output=100)
    run, statuses = await studio.start_run(500_000), []

    async def work():
        for _ in range(8):
            statuses.append((await studio.chat(run)).status_code)

    nursery.start_soon(work)
    (question,) = await studio.questions()
    assert statuses == [200] * 4 and "Raise it to 1 credit ($0.01)?" in str(question)
    assert (await studio.desk.answer(question, decision="approve")).status_code == 403
    await studio.decide(question, "approve")
    await eventually(lambda: statuses == [200] * 8)
    assert ((await studio.budget(run))["budgetUc"], await studio.questions(0)) == ("1000000", [])


async def test_a_no_stops_the_runs_spending_until_someone_raises_the_budget(studio, nursery):
    run = await studio.start_run(1000)

    async def say_no():
        await studio.decide(*await studio.questions(), "reject")

    nursery.start_soon(say_no)
    async with studio.openai(task=run) as client:
        for _ in range(2):
            with pytest.raises(openai.APIStatusError, match="stopped its spending") as caught:
                await client.chat.completions.create(model=GPT, messages=HELLO)
            assert (caught.value.status_code, caught.value.response.headers["x-should-retry"]) == (402, "false")
    assert await studio.questions(0) == []

    path, member = f"/api/tasks/{run['id']}/budget", await add_member(studio.node, studio.alice, "mel")
    assert (await (await studio.node.sign_in(member)).put(path, json={"budgetUc": "900000"})).status_code == 403
    assert (await studio.browser.put(path, json={"budgetUc": "999"})).status_code == 400
    assert ok(await studio.browser.put(path, json={"budgetUc": "900000"}))["stopped"] is False
    assert (await studio.chat(run)).status_code == 200


async def test_a_question_outlasts_the_call_and_a_restart_but_not_the_task(studio):
    puppet = Puppet()
    await studio.node.connect(studio.writer, puppet)
    run = await studio.start_run(1000)
    turn = await puppet.next()
    assert (await studio.chat(run, wait=0)).status_code == 402
    await studio.node.restart()
    await studio.decide(*await studio.questions(), "approve", text="$0.002")
    assert (await studio.budget(run))["budgetUc"] == "200000"
    assert (await studio.chat(run, wait=0, max_tokens=900)).status_code == 402
    await studio.questions()
    await turn.finish("completed")
    await studio.desk.until(run, "COMPLETED")
    studio.node.clock.skip(5)
    await studio.questions(0)
    assert (await studio.chat(run)).status_code == 403


async def test_a_task_token_counts_under_its_own_task_whatever_it_names(studio):
    puppet = Puppet()
    await studio.node.connect(studio.writer, puppet, capacity=1)
    small = await studio.start_run(1000)
    turn, large = await puppet.next(), await studio.start_run(DOLLAR)
    token = type(studio.writer)("", "", turn.delivery.token)
    assert (await studio.chat(large, token, wait=0)).status_code == 402
    assert (await studio.budget(small))["questionId"]
    found = ok(await studio.node.http.get("/api/services/anthropic", headers=bearer(token.token)))
    assert (found["format"], found["baseUrl"]) == ("anthropic", f"{studio.node.url}/s/anthropic")


async def test_canceling_the_run_closes_the_providers_request_and_ends_those_that_wait(studio, nursery):
    studio.provider.script = Script(output=90, stops_after=30)
    run, outcomes = await studio.start_run(150_000), []

    async def call():
        try:
            outcomes.append((await studio.chat(run, stream=True)).status_code)
        except Exception:
            outcomes.append("cut")

    nursery.start_soon(call)
    nursery.start_soon(call)
    await eventually(lambda: studio.provider.open)
    await trio.sleep(0.2)
    ok(await studio.desk.cancel(run))
    await eventually(lambda: len(outcomes) == 2 and studio.provider.hang_ups)
    (ended,) = await studio.calls()
    assert set(outcomes) == {"cut", 403} and ended["estimated"] and ended["outputTokens"] <= 30


async def test_a_bill_above_the_hold_is_charged_shown_and_counted(studio):
    studio.provider.script = Script(input=5000)
    run, poor = await studio.start_run(200_000), await studio.add_agent("poor", 200_000)
    assert (await studio.chat(run)).status_code == (await studio.chat(agent=poor)).status_code == 200
    assert [(call["costUc"], call["chargedUc"]) for call in await studio.calls()] == [
        ("505000", "505000"),
        ("505000", "200000"),
    ]
    assert (await studio.budget(run))["usedUc"] == "505000"
    assert (await studio.chat(run, wait=0)).status_code == 402


async def test_spending_is_shown_by_agent_model_and_day_and_in_metrics(studio):
    other = await studio.add_agent("other")
    for agent, model in ((None, "house"), (None, "house"), (None, GPT), (other, "house")):
        ok(await studio.chat(agent=agent, model=model))
    last = (await studio.calls())[-1]
    assert ok(await studio.operator.post(f"/service-calls/{last['id']}/refund"))["refundedUc"] == "6200"
    assert (await studio.operator.post(f"/service-calls/{last['id']}/refund")).status_code == 409
    rows = (await studio.desk.get("/v1/owner/model-spending"))["rows"]
    assert [(row["handle"], row["model"], row["calls"], row["costUc"]) for row in rows] == [
        ("writer", "house", 2, "12400"),
        ("writer", GPT, 1, "480"),
        ("other", "house", 1, "0"),
    ]
    as_csv = (await studio.browser.get("/v1/owner/model-spending?format=csv")).text
    assert list(csv.DictReader(as_csv.splitlines())) == [{name: str(v) for name, v in row.items()} for row in rows]
    stranger = await studio.node.add_person("sam")
    assert ok(await studio.node.http.get("/v1/owner/model-spending", headers=bearer(stranger.token))) == {"rows": []}
    metrics = (await studio.browser.get("/metrics")).text
    assert 'posthouse_service_calls_total{outcome="charged",service="openai"} 4.0' in metrics


async def test_a_model_finds_the_services_and_its_spending_over_mcp(studio):
    ok(await studio.chat())
    async with model_of(studio.node, studio.alice.token) as model:
        assert [each["name"] for each in (await model.call("list_model_services"))["services"]] == [
            "anthropic",
            "openai",
        ]
        assert (await model.call("get_model_spending", days=1))["rows"][0]["costUc"] == "6200"
