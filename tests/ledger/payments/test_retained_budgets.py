"""What waits for a top-up stays under the budgets of its run."""

from tests.support.credits import ok
from tests.support.node import bearer, eventually


async def test_a_retained_purchase_cannot_pass_its_runs_budget(till):
    run = await till.desk.send(till.market.agent.handle, budgetUc="10")
    request = {"offerId": till.market.offer_id, "quantity": 11, "maxAmountUc": "11"}
    headers = bearer(till.market.agent.token) | {"Idempotency-Key": "k", "Lagrange-Task": run["id"]}
    body = {"amountCents": 50, "retain": {"operation": "voucher", "request": request}}
    top_up = ok(await till.node.http.post("/v1/payments/topups", json=body, headers=headers))
    await till.pay_request(top_up)

    async def outcome():
        retained = (await till.read(top_up))["retained"]
        return retained["status"] != "waiting" and retained

    assert "over budget" in (await eventually(outcome))["error"]["message"]
    assert await till.credits("held") == [0]
