"""Services within a run's budget, and after a top-up."""

from tests.support.credits import Market, ok, refusal
from tests.support.inbox import Desk
from tests.support.mcp import model_of
from tests.support.node import bearer, eventually
from tests.support.payments import Till, start_with_providers
from tests.support.puppet import Puppet
from tests.support.services import CREDIT, GitHub, answers

CALL, PRICE_UC = {"service": "github", "action": "get_readme", "input": {"repository": "octo/widget"}}, 100_000


async def test_calls_count_against_the_budget_of_the_task_that_they_name(customer):
    node, desk, puppet = customer.node, Desk(customer.node, customer.alice), Puppet()
    await node.connect(customer.agent, puppet)
    task = await desk.send("buyer", budgetUc=str(3 * PRICE_UC))
    await puppet.next()

    async def execute(key):
        headers = bearer(customer.agent.token) | {"Idempotency-Key": key, "Lagrange-Task": task["id"]}
        headers["Prefer"] = "wait=0"
        return await node.http.post("/v1/services/execute", json=CALL, headers=headers)

    customer.github.faults.append(answers(500, b""))
    assert refusal(await execute("a")) == (502, "PROVIDER_ERROR")
    assert ok(await execute("a")) == ok(await execute("a"))
    async with model_of(node, customer.agent.token) as model:
        await model.call("run_service", **CALL, idempotencyKey="b", withinTask=task["id"])
    headers = {"Idempotency-Key": "c", "Lagrange-Task": task["id"]}
    ok(await customer.browser.post("/v1/owner/run", json=CALL | {"agentId": customer.agent.id}, headers=headers))

    over = await execute("d")
    assert refusal(over) == (403, "APPROVAL_REQUIRED")
    assert "budget" in over.text
    assert await customer.spent_and_held() == (3 * PRICE_UC, 0)

    async def shows_the_cost():
        return (await desk.get("/api/runs"))["runs"][0]["cost"] == {"credits": "0.3"}

    await eventually(shows_the_cost)
    assert (await execute("e")).status_code == 403
    await node.system.settle()
    (question,) = await desk.inbox()
    ok(await customer.browser.post(f"/api/tasks/{question}/answer", json={"decision": "approve"}))
    await node.system.settle()
    assert ok(await execute("d"))["status"] == "succeeded"


async def test_a_model_that_lacks_funds_retains_its_call_with_a_top_up(start_node, nursery):
    github = GitHub(nursery)
    node, stripe, link = await start_with_providers(nursery, start_node, github.settings())
    till = Till(await Market.open(node), stripe, link)
    reported = {each["id"]: each["configured"] for each in ok(await node.http.get("/v1/integrations"))["integrations"]}
    assert (reported["github"], reported["agentmail"]) == (True, False)

    async with model_of(node, till.agent.token) as model:
        assert (await model.refusal("run_service", **CALL, idempotencyKey="a"))["code"] == "INSUFFICIENT_FUNDS"
        asking = {"amountCents": 50, "reason": "To read a README", "idempotencyKey": "b"}
        impossible = {"operation": "service", "request": CALL | {"input": {}}}
        assert "repository" in (await model.refusal("request_top_up", **asking, retain=impossible))["message"]
        top_up = await model.call("request_top_up", **asking, retain={"operation": "service", "request": CALL})
        assert (top_up["status"], github.visits) == ("awaiting_approval", [])
        await till.pay_request(top_up)

        async def result():
            return (await model.call("get_top_up", topUpId=top_up["id"]))["retained"]["result"]

        assert (await eventually(result))["result"]["text"] == GitHub.README
    assert (len(github.visits), await till.market.amounts("available")) == (1, [50 * CREDIT - PRICE_UC])
    assert await till.market.problems() == {}
