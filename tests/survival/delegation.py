"""Runs in a workspace of their own, whose agent hires another twice and calls a model, and their audit."""

from collections import Counter
from contextlib import asynccontextmanager

import trio

from tests.support.a2a import output_of, state_of
from tests.support.credits import ok
from tests.support.models import PROVIDER_KEY, Provider
from tests.support.node import eventually
from tests.survival.load import GRANTED_UC, PATIENCE_S, PRICE_UC

# Enough for every attempt's model call to be charged its whole hold, several times.
BUDGET_UC = 3_000_000
# What the stand-in bills for one call.
CALL_UC = 12 * 100 + 5 * 1000
BOSS = """
post() {
    until curl -sf -o "$$.json" --noproxy '*' -H "Authorization: Bearer $POSTHOUSE_TOKEN" --json "$2" "$1"
    do sleep 0.1; done
}
for n in 1 2; do
    message='{"kind": "message", "role": "user", "messageId": "'$$-$n'", "parts": [{"kind": "text", "text": "work"}]}'
    call='{"jsonrpc": "2.0", "id": 1, "method": "message/send", "params": {"message": '"$message"'}}'
    post "$POSTHOUSE_SERVER/a/hand" "$call"
    grep -q '"completed"' "$$.json" && echo "hired $n"
done
post "$OPENAI_BASE_URL/chat/completions" '{"model": "house", "max_tokens": 9, "stream": true, "messages": []}'
rm "$$.json"
"""
FLAGS = {"boss": ("--use", "model", "--exec", BOSS), "hand": ("--exec", "sleep 0.05; cat")}


class Delegation:
    """`key` is the API key of another person than `load`'s."""

    def __init__(self, load, key):
        self._load, self._key, self.run_ids = load, key, []

    async def prepare(self, nursery):
        self.tokens = {
            handle: (await self._call("POST", "/api/addresses", {"handle": handle}))["token"] for handle in FLAGS
        }
        self._provider, operator = Provider(nursery), self._load.operator
        merchant_id = (await self._call("POST", "/v1/merchants", {"name": "Hands", "domain": "hands.example"}))["id"]
        ok(await operator.post(f"/merchants/{merchant_id}/verify"))
        offer = {"name": "Work", "priceUc": str(PRICE_UC), "address": "hand"}
        await self._call("POST", f"/v1/merchants/{merchant_id}/offers", offer)
        service = {"name": "model", "format": "openai", "url": f"{self._provider.url}/v1", "key": PROVIDER_KEY}
        ok(await operator.post("/services", json=service | {"prices": ["house=1,10"]}))
        ok(await operator.post("/credits/grant", json={"handle": "boss", "amountUc": str(GRANTED_UC)}))

    @asynccontextmanager
    async def running(self):
        self._is_running = True
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._keep_sending)
            yield
            self._is_running = False
        await self._audit()

    async def progress(self):
        before = len(self.run_ids)
        await eventually(lambda: len(self.run_ids) > before, PATIENCE_S)

    async def _call(self, method, path, body=None):
        return await self._load.call(method, path, body, self._key)

    async def _keep_sending(self):
        while self._is_running:
            body = {"to": "boss", "text": "go", "budgetUc": str(BUDGET_UC), "messageId": f"run{len(self.run_ids)}"}
            run_id = (await self._call("POST", "/api/send", body))["result"]["task"]["id"]

            async def ended(run_id=run_id):
                task = (await self._call("GET", f"/api/tasks/{run_id}"))["task"]
                return state_of(task) not in ("submitted", "working") and task

            task = await eventually(ended, PATIENCE_S)
            assert (state_of(task), output_of(task)) == ("completed", "hired 1\nhired 2\n"), task
            self.run_ids.append(run_id)

    async def _audit(self):
        children = self._load.rows("SELECT parent_id FROM tasks WHERE sender_handle = 'boss'")
        assert Counter(parent_id for (parent_id,) in children) == dict.fromkeys(self.run_ids, 2)

        async def balance_at_rest():
            balance = await self._load.call("GET", "/v1/balance", token=self.tokens["boss"])
            return balance["heldUc"] == "0" and balance

        spent_uc = GRANTED_UC - int((await eventually(balance_at_rest, PATIENCE_S))["availableUc"])
        calls = self._load.rows("SELECT estimated, charged_uc FROM gateway_calls")
        assert spent_uc == 2 * PRICE_UC * len(self.run_ids) + sum(charged_uc for _, charged_uc in calls)
        # Only a call that was cut off may differ from the provider's own bill.
        exact_uc = sum(charged_uc for estimated, charged_uc in calls if not estimated)
        self.model_calls = Counter("estimated" if estimated else "exact" for estimated, _ in calls)
        assert 0 < exact_uc <= self._provider.bill_uc <= exact_uc + CALL_UC * self.model_calls["estimated"]
