"""A price at another node counts against the local run. @near leads to the peer's @seller, whose price is 300."""

from collections import Counter
from contextlib import closing

import apsw
import pytest

from posthouse.actors.tasks.peers import RECEIPT_WITHIN_MS
from posthouse.storage.folder import DATABASE_NAME
from posthouse.wire.ledger.spending import read_budget
from tests.support.a2a import state_of
from tests.support.credits import ok
from tests.support.inbox import Desk
from tests.support.node import bearer, eventually
from tests.support.paid import Shop, budget, charge
from tests.support.receiver import LOOPBACK


@pytest.fixture
async def far(start_node):
    far = await Shop.open(await start_node(LOOPBACK), price_uc=300)
    far.puppet = await far.connect()
    return far


@pytest.fixture
async def home(far, start_node):
    home = await Shop.open(await start_node(LOOPBACK))
    endpoint = {"endpoint": f"{far.node.url}/a/seller", "endpointHeaders": bearer(far.agent.token)}
    home.near = await home.node.add_agent(home.alice, "near", access="public", **endpoint)
    yield home
    await home.node.system.settle()
    assert await home.problems() == {}


async def start_run(home, budget_uc):
    run = await Desk(home.node, home.alice).send("buyer", budgetUc=str(budget_uc))
    return run, home.node.caller(home.agent, home.near, Lagrange_Task=run["id"])


async def used_uc(home, run):
    await home.node.system.settle()
    return int(ok(await home.browser.get(f"/api/runs/{run['id']}/budgets"))["budgets"][0]["usedUc"])


async def costs(home, amount_uc):
    async def is_shown():
        (run,) = ok(await home.browser.get("/api/runs"))["runs"]
        return run["cost"] and round(float(run["cost"]["credits"]) * 10**6) == amount_uc

    await eventually(is_shown, 5)


def budget_of(turn):
    return read_budget(turn.delivery.request.message.metadata)


async def test_tasks_that_do_not_fit_share_the_runs_question_and_never_reach_the_peer(home, far):
    run, hiring = await start_run(home, 400)
    sent = [await hiring.start(**budget(4000)) for _ in range(3)]
    turn = await far.puppet.next()
    (question,) = await home.approvals(1)
    assert (budget_of(turn), "@near's peer" in question["question"]) == (300, True)
    await turn.finish(metadata=charge(250))
    await costs(home, 250)
    assert Counter([state_of(await hiring.get(task)) for task in sent]) == {"completed": 1, "auth-required": 2}
    assert (await used_uc(home, run), await far.books(), await home.problems()) == (250, [4750, 0, 250], {})

    await home.node.restart()
    await home.decide(question, "approve")
    await (await far.puppet.next()).finish()
    await costs(home, 550)
    await home.decide((await home.approvals(1))[0], "reject")
    assert await used_uc(home, run) == 550
    assert Counter([state_of(await hiring.get(task)) for task in sent]) == {"completed": 2, "rejected": 1}
    assert (await far.books(), await home.books()) == ([4450, 0, 550], [5000, 0, 0])


@pytest.mark.parametrize("who", ["anonymous", "stranger", "agent"])
async def test_a_callers_own_budget_does_not_spend_the_credential(home, far, who):
    caller = home.node.caller({"anonymous": None, "stranger": home.sam, "agent": home.agent}[who], home.near)
    task = await caller.wait(await caller.start(**budget(4000)), "auth-required")
    (approval,) = await far.approvals(1)
    assert (await far.books(), far.puppet.turns) == ([5000, 0, 0], [])
    await far.decide(approval, "approve")
    await (await far.puppet.next()).finish()
    await caller.wait(task, "completed")
    await costs(home, 300)


async def test_the_addresss_default_budget_pays_for_a_stranger_and_for_no_follow_up(home, far):
    ok(await home.browser.patch("/api/addresses/near", json={"defaultBudgetUc": "350"}))
    caller = home.node.caller(home.sam, home.near)
    task = await caller.start(**budget(4000))
    turn = await far.puppet.next()
    assert budget_of(turn) == 350
    await turn.finish("input-required", "Which?")
    await caller.wait(task, "input-required")
    await caller.start("that", taskId=task["id"], **budget(4000))
    turn = await far.puppet.next()
    assert budget_of(turn) is None
    await turn.finish()
    await costs(home, 300)
    assert await used_uc(home, task) == 300


@pytest.mark.parametrize("is_acknowledged", [True, False])
async def test_a_restart_pays_once(home, far, is_acknowledged):
    run, hiring = await start_run(home, 400)
    task = await hiring.start()
    turn = await far.puppet.next()
    await turn.status("working")
    await hiring.wait(task, "working")
    assert await home.problems() == {}
    await home.node.stop()
    if not is_acknowledged:  # As if the node had died before it heard from the peer, so it delivers the task again.
        with closing(apsw.Connection(str(home.node.folder / DATABASE_NAME))) as db:
            db.execute("UPDATE tasks SET agent_task_id = '' WHERE id = ?", (task["id"],))
    await home.node.start()
    await turn.finish()
    await costs(home, 300)
    assert (await used_uc(home, run), await far.books(), len(far.puppet.turns)) == (300, [4700, 0, 300], 1)


async def test_a_cancel_counts_what_the_peer_captured_and_withdraws_what_waits(home, far):
    run, hiring = await start_run(home, 400)
    task = await hiring.start()
    await (await far.puppet.next()).status("working", metadata=charge(120))
    await hiring.wait(task, "working")
    waiting = await hiring.wait(await hiring.start(), "auth-required")
    await hiring.cancel(waiting)
    await home.approvals(0)
    await hiring.cancel(task)
    await costs(home, 120)
    assert (await used_uc(home, run), await far.books()) == (120, [4880, 0, 120])


async def test_a_cancel_that_the_peer_never_hears_counts_the_whole_price(home, far):
    run, hiring = await start_run(home, 400)
    task = await hiring.start()
    await (await far.puppet.next()).status("working")
    await hiring.wait(task, "working")
    await far.node.stop()
    await hiring.cancel(task)
    assert await home.problems() == {}
    home.node.clock.skip(RECEIPT_WITHIN_MS / 1000)
    await home.node.restart()
    await costs(home, 300)
    assert await used_uc(home, run) == 300


async def test_a_failure_returns_the_price(home, far):
    run, hiring = await start_run(home, 400)
    task = await hiring.start()
    await (await far.puppet.next()).finish("failed")
    await hiring.wait(task, "failed")
    assert await used_uc(home, run) == 0


async def test_verify_finds_a_price_that_nothing_will_settle(home, far):
    _, hiring = await start_run(home, 1)
    task = await hiring.wait(await hiring.start(), "auth-required")
    await home.node.stop()
    with closing(apsw.Connection(str(home.node.folder / DATABASE_NAME))) as db:
        db.execute("DELETE FROM budget_waits")
    await home.node.start()
    assert "nothing will settle it" in str(await home.problems())
    await hiring.cancel(task)


async def test_a_retry_of_a_task_that_the_peer_failed_pays_once(home, far):
    ok(await home.browser.patch("/api/addresses/near", json={"maxRetries": 1, "retryBackoffSeconds": 0}))
    run, hiring = await start_run(home, 400)
    task = await hiring.start()
    for state in ("failed", "completed"):
        await (await far.puppet.next()).finish(state)
    await hiring.wait(task, "completed")
    assert (await used_uc(home, run), await far.books()) == (300, [4700, 0, 300])
