"""A misspelt limit must not count as no limit."""

import pytest

from tests.support.a2a import message
from tests.support.node import bearer


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/api/send", {"to": "worker", "text": "hi", "budgetUC": "5"}, "budgetUC"),
        ("/api/send", {"to": "worker", "text": "hi", "budget": "5"}, "budget"),
        ("/api/send", {"to": "worker", "text": "hi", "runAt": "2030-01-01T00:00:00Z"}, "runAt"),
        ("/api/send", {"to": "worker", "files": [{"url": "https://a.test/", "mimeType": "a/b"}]}, "mimeType"),
        ("/v1/vouchers", {"offerId": "o", "maxAmountUC": "5"}, "maxAmountUC"),
        ("/v1/services/execute", {"service": "s", "action": "a", "max_amount_uc": "5"}, "max_amount_uc"),
        ("/v1/quotes", {"offerId": "o", "qty": 5}, "qty"),
    ],
)
async def test_an_unknown_field_is_named_and_nothing_is_done(node, owner, path, body, field):
    await node.add_agent(owner, "worker")
    sender = await node.add_agent(owner, "sender")
    response = await node.http.post(path, json=body, headers=bearer(sender.token) | {"Idempotency-Key": "k"})
    assert response.status_code == 400
    assert f"unknown field `{field}`" in response.text
    assert node.db.value("SELECT count(*) FROM tasks") == 0


async def test_a2a_objects_and_what_users_put_in_data_may_have_any_fields(node, owner):
    agent, headers = await node.add_agent(owner, "worker"), bearer(owner.token)
    sending = {"message": message(later=1), "configuration": {"returnImmediately": True}, "later": 1}
    task = (await node.http.post("/a/worker/message:send", json=sending, headers=headers)).json()["task"]
    reply = {"parts": [{"kind": "text", "text": "done"}], "data": {"runAt": 1}, "metadata": {"budget": 1}}
    path = f"/a/worker/owner/tasks/{task['id']}/reply"
    assert (await node.http.post(path, json=reply, headers=bearer(agent.token))).status_code == 200
