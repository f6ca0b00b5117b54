"""Finding and retrying failures, retry policies, priorities and deadlines, by the real command."""

import pytest

from posthouse.actors.tasks.inbox import retries
from tests.support.node import bearer
from tests.support.puppet import Puppet
from tests.support.shell import shell  # noqa: F401

# ruff: noqa: F811


async def connected(node, owner, handle):
    puppet = Puppet()
    puppet.agent = await node.add_agent(owner, handle)
    await node.connect(puppet.agent, puppet)
    return puppet


async def finished(node, sender, puppet, text, state, within=None):
    """The id of a task that the puppet has ended in that state. With no state it stays open."""
    headers = bearer(sender.token) | ({"Lagrange-Task": within} if within else {})
    sent = await node.http.post("/api/send", json={"to": puppet.agent.handle, "text": text}, headers=headers)
    turn = await puppet.next()
    if state:
        await turn.finish(state, f"{text} {state}")
    return sent.json()["result"]["task"]["id"]


@pytest.fixture
async def worker(node, owner):
    return await connected(node, owner, "worker")


@pytest.fixture
async def run(node, owner, worker):
    """The ids of an open run and its four children, of which all but the first have failed."""
    boss = await connected(node, owner, "boss")
    root = await finished(node, owner, boss, "Index", None)
    states = enumerate(("completed", "failed", "rejected", "failed"))
    return [root] + [await finished(node, boss.agent, worker, f"Part {n}", state, root) for n, state in states]


async def test_failures_are_listed_and_shown(shell, node, owner, worker, run):
    root, completed, *failed = run
    clean = await finished(node, owner, worker, "Clean", "completed")
    listed = (await shell.run("runs", "--failures")).stdout
    assert (root in listed, "running, 3 failed" in listed, clean in listed) == (True, True, False)
    tree = (await shell.run("run", root, "--failures")).stdout
    assert [task for task in run if task in tree] == [root, *failed]
    assert "= Part 2 rejected" in tree
    assert [task["id"] for task in (await shell.json("run", completed, "--failures"))["tasks"]] == [root, *failed]
    assert "No failed tasks." in (await shell.run("run", clean, "--failures")).stdout


async def test_retry_goes_on_past_a_refusal_and_never_retries_twice(shell, worker, run, monkeypatch):
    root, completed, first, *others = run
    result = await shell.run("retry", completed, first.upper(), first, expect=1)
    assert f"{completed}: the task is completed" in result.stderr
    assert "Retried 1 task." in result.stderr
    assert result.stdout.split() == [(await worker.next()).delivery.task]

    monkeypatch.setattr(retries, "MOST_RETRIED_AT_ONCE", 1)
    result = await shell.json("retry", "--failed", root)
    assert ([retry["failedId"] for retry in result["retries"]], result["errors"]) == (others, {})
    assert {(await worker.next()).text for _ in others} == {"Part 2", "Part 3"}
    assert (await shell.run("run", root)).stdout.count(", retried") == 3
    assert "or give --failed" in (await shell.run("retry", first, "--failed", root, expect=2)).stderr


async def test_a_retry_policy_applies_to_the_next_failure(shell, node, owner, worker):
    assert "up to 2 times" in (await shell.run("address", "retries", "@Worker", "2", "--backoff", "90s")).stdout
    task = await finished(node, owner, worker, "Flaky", "failed")
    (address,) = [each for each in (await shell.json("address", "list"))["addresses"] if each["handle"] == "worker"]
    assert (address["maxRetries"], address["retryBackoffSeconds"]) == (2, 90)
    assert "failed the task, and gets it again" in (await shell.run("task", task)).stdout


async def test_priority_orders_the_queue_and_a_deadline_fails_the_task(shell, node, owner):
    agent, puppet = await node.add_agent(owner, "away"), Puppet()
    for priority in ("low", "HIGH"):
        await shell.run("send", "@away", priority, "--priority", priority)
    late = await shell.run("send", "@away", "late", "--deadline", "0.2s", "--wait", expect=3)
    assert "deadline" in late.stderr
    await node.connect(agent, puppet, capacity=1)
    assert (await puppet.next()).text == "HIGH"
