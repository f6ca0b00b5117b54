import pytest

from posthouse.actors.tasks import leases
from tests.support.node import eventually


@pytest.mark.faults
async def test_the_operator_sees_a_crash_and_retries_its_message_from_a_browser(node, owner, monkeypatch):
    browser = await node.sign_in(owner)
    caller = node.caller(owner, await node.add_agent(owner, "slow", queueDeadlineSeconds=60))
    task = await caller.start()

    async def set_aside():
        return (await browser.get("/api/node")).json()["setAside"]

    with monkeypatch.context() as patched:
        patched.setattr(leases, "call_off", lambda *arguments: 1 / 0)
        node.clock.skip(61)
        (letter,) = await eventually(set_aside)
    view = (await browser.get("/api/node")).json()
    assert (letter["key"], view["setAsideCount"]) == (task["id"], 1)
    assert view["statistics"]["kinds"]["task"]["restarts"] > 0

    assert (await browser.post("/api/node/set-aside/retry", json={"letter_id": letter["id"]})).status_code == 204
    await caller.wait(task, "failed")
    assert await set_aside() == []
