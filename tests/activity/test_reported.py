from tests.support.puppet import Puppet
from tests.support.watching import Dashboard, report_status


async def test_usage_in_protobufs_numbers_counts_and_what_cannot_be_read_is_noted(node, owner):
    agent, puppet = await node.add_agent(owner, "coder"), Puppet()
    await node.connect(agent, puppet)
    caller = node.caller(owner, agent)
    task, turn = await caller.start(), await puppet.next()
    await report_status(turn, {"usage": {"used": 1200.0, "size": 2e5, "cost": {"amount": 0.25}}})
    await report_status(turn, {"usage": {"used": "many", "cost": {"amount": 0.5}}})
    await report_status(turn, ["plain data"])
    await turn.finish()
    await caller.wait(task, "completed")
    detail = await Dashboard(node, owner).run(task)
    assert detail["run"]["cost"] == {"USD": "0.25"}
    (note,) = [entry["summary"] for entry in detail["entries"] if "could not be read" in entry["summary"]]
    assert "$.usage.used" in note
