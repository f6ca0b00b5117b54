"""Each kind of message crashes its handler when it first comes, after the handler has changed its actor."""

from functools import partial

import httpx
import pytest

from posthouse.actors.activity.retention import RetentionSettings
from posthouse.actors.ledger.payments.wallets import Wallets
from posthouse.runtime import cell
from posthouse.runtime.actor import HANDLERS
from tests.support.a2a import state_of
from tests.support.credits import Market, ok
from tests.support.node import bearer, eventually
from tests.support.notices import with_time
from tests.support.oauth import Client, status_of
from tests.support.paid import Shop, budget
from tests.support.payments import Till, start_with_providers
from tests.support.receiver import LOOPBACK
from tests.support.services import CREDIT, Customer
from tests.support.telegram import TOKEN, start_bot_api
from tests.support.watching import Dashboard

pytestmark = pytest.mark.faults


@pytest.fixture
def start_crashing(monkeypatch):
    """Returns the kinds of actor that have crashed. From then on, HTTP clients retry when the node tells them to."""
    victims, crashed_kinds, send = {}, set(), httpx.AsyncClient.send

    def crashing(handler):
        def handle(actor, message, change):
            reply = handler.function(actor, message, change)
            key, crashes = victims.get(handler.message_type, (actor.key, 0))
            if key == actor.key and crashes < 2:  # A crash among other messages is retried alone, and only then blamed.
                victims[handler.message_type] = key, crashes + 1
                crashed_kinds.add(actor.kind)
                raise RuntimeError("boom")
            return reply

        return handler._replace(function=handle)

    async def send_until_known(client, request, **options):
        async def is_known():
            response = await send(client, request, **options)
            return response.status_code != 503 and response

        return await eventually(is_known)

    def start():
        monkeypatch.setattr(cell, "RESTART_WINDOW_S", 0.3)
        monkeypatch.setattr(httpx.AsyncClient, "send", send_until_known)
        for message_type, handler in HANDLERS.items():
            monkeypatch.setitem(HANDLERS, message_type, crashing(handler))
        return crashed_kinds

    return start


async def hears_of_activity(node):
    async with Dashboard(node, node.owner).events() as events:
        return await events.until(lambda _: events.entries)


async def test_under_load_nothing_is_lost_or_repeated(loaded_node, start_crashing):
    node, load = loaded_node, loaded_node.load
    browser = await node.sign_in(node.owner)
    crashed = start_crashing()
    async with load.running():
        await load.progress()
        await eventually(lambda: node.db.value("SELECT 1 FROM tasks WHERE phase = 'leased' AND price_uc"))
        node.tunnels["seller"].scope.cancel()
        await node.connect_agent("seller")
        for client, route, body in (
            (browser, "PUT /api/settings/wait-policy", {"remindAfter": 60}),
            (browser, "PUT /api/settings/notifications", {"email": False}),
            (browser, "PUT /a/free/owner/wake", {"url": f"{load.receiver.url}/wake"}),
            (browser, "POST /api/webhooks", {"url": f"{load.receiver.url}/other", "events": ["address.offline"]}),
            (browser, "POST /api/addresses", {"handle": "passing"}),
            (browser, "DELETE /api/addresses/passing", None),
            (browser, "GET /api/runs", None),
            (load.operator, "PUT /deliveries", {"paused": False}),
            (load.operator, "POST /signing-keys", {}),
        ):
            ok(await client.request(*route.split(), json=body))
        await load.call("POST", f"{load.shop}/offers", {"name": "More", "priceUc": "1"}, key="more")
        await eventually(partial(hears_of_activity, node))
        await load.progress()
    assert crashed >= {
        *("task", "dispatcher", "account", "merchant", "endpoint", "directory", "run-indexer", "feed", "keys", "waker"),
        *("wait-rules", "preferences", "webhooks", "pairings", "delivery_switch", "credential-uses"),
        "orphaned-tasks",
    }


async def test_a_payment_is_credited_once(start_node, nursery, start_crashing):
    node, stripe, link = await start_with_providers(nursery, start_node)
    till = Till(await Market.open(node), stripe, link)
    crashed = start_crashing()
    await till.buy(500)
    await till.connect_link()
    await eventually(lambda: node.wiring.get(Wallets).is_connected(till.market.alice.id))
    top_up = ok(await till.ask(700))
    await with_time(node, lambda: link.requests)
    link.approve()
    await till.until(top_up, step_s=1, status="paid")
    assert (await till.credits("paid"), len(stripe.intents), await till.market.problems()) == ([1200], 2, {})
    assert crashed >= {"payer", "wallet", "reconciler"}


async def test_a_service_acts_and_charges_once(start_node, nursery, start_crashing):
    customer = await Customer.of(start_node, nursery)
    crashed = start_crashing()
    ok(await customer.connector("PUT"))
    call = ok(await customer.execute("agentmail.create_inbox", {"username": "buyer"}))
    await with_time(customer.node, lambda: not customer.node.db.value("SELECT 1 FROM holds WHERE status = 'held'"))
    assert (await customer.ended(call))["result"]["inboxId"] == "buyer@agentmail.to"
    assert (await customer.spent_and_held(), await customer.problems()) == ((2 * CREDIT, 0), {})
    assert crashed >= {"service_call", "connectors"}


async def test_a_budget_is_spent_once_and_retention_goes_on(start_node, start_crashing):
    shop = await Shop.open(node := await start_node(RetentionSettings(keep_days=1)))
    seller, buyer = await shop.connect(), await shop.connect(agent=shop.agent)
    crashed, boss = start_crashing(), node.caller(shop.alice, shop.agent)
    run = await boss.start(**budget(100))
    turn, delegate = await buyer.next(), node.caller(shop.agent, shop.seller, Lagrange_Task=run["id"])
    task = await delegate.start()
    await (await seller.next()).finish()
    await delegate.wait(task, "completed")
    over = await delegate.send()
    assert state_of(over) == "auth-required"
    await delegate.cancel(over)
    await turn.finish()
    await boss.wait(run, "completed")
    assert await shop.books() == [4900, 0, 100]

    node.clock.skip(2 * 86400)
    await with_time(node, lambda: not node.db.value("SELECT 1 FROM task_events"), step_s=600)
    assert (await shop.books(), await shop.problems()) == ([4900, 0, 100], {})
    assert crashed >= {"budgets", "retention"}


async def test_a_bot_pairs_and_a_grant_opens(start_node, nursery, start_crashing):
    bot = await start_bot_api(nursery)
    node = await start_node(bot.settings, LOOPBACK)
    alice = await node.add_person("alice")
    agent, browser, client = (
        await node.add_agent(alice, "asker"),
        await node.sign_in(alice),
        await Client(node).register(),
    )
    crashed = start_crashing()
    connected = ok(await browser.put("/api/settings/telegram", json={"token": TOKEN}))
    await bot.write(f"/start {connected['pairing']['code']}")
    await with_time(node, lambda: bot.showing("Paired"))
    ok(await node.http.post("/api/send", json={"to": "alice", "text": "Ship it?"}, headers=bearer(agent.token)))
    await with_time(node, lambda: bot.showing("Ship it?"))
    assert await status_of(node, await client.tokens(browser)) == 200
    assert crashed >= {"telegram_bot", "grant"}
