"""The node is killed at random points under paid load, and the books still come out exact."""

import random
from contextlib import suppress
from functools import partial

import httpx
import trio
from msgspec import Raw

from posthouse.providers.agents.backend import status
from posthouse.providers.agents.echo import Echo
from posthouse.providers.agents.worker import WorkerOptions
from posthouse.tunnel.client import Tunnel
from posthouse.wire.a2a.states import State
from posthouse.wire.a2a.types import text_of
from posthouse.wire.codec import encode
from tests.support.a2a import message, state_of
from tests.support.credits import ok
from tests.support.node import bearer, eventually, http_client
from tests.support.paid import budget, charge, escrow_problems, open_shop, receipt_of

SEED, KILLS, BUYERS = 6, 6, 12
PRICE_UC, GRANTED_UC = 100, 10**9
# What the agent is told to do, and so how the task must end and what it must cost.
ORDERS = {"completed": ("completed", 100), "completed 40": ("completed", 40), "failed 40": ("failed", 0)}


class Obedient(Echo):
    async def run(self, delivery, emit):
        state, _, charge_uc = text_of(delivery.request.message.parts).partition(" ")
        working = status(State.WORKING)
        if charge_uc:
            working.status_update.metadata = {key: Raw(encode(value)) for key, value in charge(charge_uc).items()}
        await emit(working)
        await emit(status(State[state.upper()]))


async def until_answered(http, method, headers=None, **params):
    """Repeats the very same call, as a client must when it cannot know whether the first arrived."""
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    while True:
        with suppress(httpx.TransportError):
            return ok(await http.post("/a/seller/rpc", json=body, headers=headers)).get("result")
        await trio.sleep(0.1)


async def test_each_task_is_paid_for_exactly_as_it_ended_however_the_node_is_killed(processes, nursery):
    chance, in_thread = random.Random(SEED), trio.to_thread.run_sync
    node = await in_thread(processes.node)
    seller, buyer = await in_thread(open_shop, node, PRICE_UC, GRANTED_UC)
    nursery.start_soon(Tunnel(node.url, seller, Obedient(), WorkerOptions(8)).run)
    ended, killing = [], True

    async def buy(http, chance):
        while killing:
            order, cancels, delegated = chance.choice(list(ORDERS)), chance.random() < 0.2, chance.random() < 0.5
            opening, headers = (message(order), in_run) if delegated else (message(order, **budget(PRICE_UC)), None)
            send = partial(until_answered, http, "SendMessage", headers, message=opening)
            if cancels:
                task = (await send(configuration={"returnImmediately": True}))["task"]
                await until_answered(http, "CancelTask", id=task["id"])
            task = (await send())["task"]
            ended.append(task)
            assert (state_of(task), (receipt_of(task) or (0, 0))[1]) in (
                [ORDERS[order], ("canceled", 0), ("canceled", 40)] if cancels else [ORDERS[order]]
            )

    async with http_client(base_url=node.url, headers=bearer(buyer) | {"A2A-Version": "1.0"}) as http:
        run = {"to": "buyer", "text": "Hire", "budgetUc": str(GRANTED_UC)}
        in_run = {"Lagrange-Task": ok(await http.post("/api/send", json=run))["result"]["task"]["id"]}
        with trio.fail_after(240):
            async with trio.open_nursery() as load:
                for _ in range(BUYERS):
                    load.start_soon(buy, http, random.Random(chance.random()))
                for _ in range(KILLS):
                    before = len(ended)
                    await eventually(lambda before=before: len(ended) > before + BUYERS, 60)
                    await trio.sleep(chance.uniform(0, 0.1))
                    await in_thread(node.crash_and_restart)
                killing = False

        async def settled():
            balance = ok(await http.get("/v1/balance"))
            return balance["heldUc"] == "0" and balance

        paid_uc = sum(receipt[1] for task in ended if (receipt := receipt_of(task)))
        assert int((await eventually(settled))["availableUc"]) == GRANTED_UC - paid_uc
        (merchant,) = ok(await http.get("/v1/merchants", headers=bearer(node.key)))["merchants"]
    assert int(merchant["payable"]["totalUc"]) == paid_uc
    assert {state_of(task) for task in ended} == {"completed", "failed", "canceled"}
    await in_thread(node.operate, "verify")
    assert escrow_problems(node.data) == []
