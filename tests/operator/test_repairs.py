import pytest

from posthouse.actors.tasks import leases
from tests.support.node import eventually


@pytest.mark.faults
async def test_the_operator_retries_a_message_that_was_set_aside(node, owner, monkeypatch):
    caller, operator = node.caller(owner, await node.add_agent(owner, "slow", queueDeadlineSeconds=60)), node.operator()
    task = await caller.start()

    async def set_aside():
        return (await operator.get("/set-aside")).json()

    with monkeypatch.context() as patched:
        patched.setattr(leases, "call_off", lambda *arguments: 1 / 0)
        node.clock.skip(61)
        (letter,) = await eventually(set_aside)
    assert (letter["key"], letter["reason"]) == (task["id"], "ZeroDivisionError: division by zero")
    assert (await operator.post("/set-aside/retry", json={"letter_id": letter["id"]})).status_code == 204
    await caller.wait(task, "failed")
    assert await set_aside() == []
