"""A token that expires ends whatever it holds open."""

import pytest
import trio

from posthouse.actors.identity.credentials import SESSION_LIFETIME_S
from tests.support.a2a import RpcError, state_of
from tests.support.accounts import ok, refused
from tests.support.hosted import Puller
from tests.support.node import Agent, eventually
from tests.support.oauth import Client, access_token


def holder_of(token):
    return Agent("", "bot", token)


@pytest.fixture
async def bot(node, owner):
    return await node.add_agent(owner, "bot")


async def test_a_stream_ends_with_its_own_token_and_not_with_its_grant(node, owner, bot):
    client = await Client(node).register()
    old = await client.tokens(await node.sign_in(owner), "bot")
    node.clock.skip(1800)
    new = ok(await client.refresh(old))
    first, second = [node.caller(holder_of(tokens["access_token"]), owner) for tokens in (old, new)]
    task = await first.start()
    async with first.subscribe(task) as expiring, second.subscribe(task) as lasting:
        await expiring.next()
        await lasting.next()
        node.clock.skip(1801)
        assert len(await expiring.rest()) == 1
        await second.cancel(task)
        assert state_of((await lasting.rest())[-1]["statusUpdate"]) == "canceled"


async def test_a_blocking_send_is_refused_when_its_token_expires(node, owner, bot, nursery):
    caller = node.caller(holder_of(await access_token(node, owner)), bot)

    async def expire():
        await eventually(Puller(node, bot).waiting)
        node.clock.skip(601)

    nursery.start_soon(expire)
    with trio.fail_after(20), pytest.raises(RpcError) as raised:
        await caller.send()
    assert raised.value.status == 401


async def test_a_long_poll_is_refused_when_its_token_expires(node, owner, bot, nursery):
    puller = Puller(node, holder_of(await access_token(node, owner, "bot")))
    dispatchers = node.system.statistics().kinds["dispatcher"]
    handled = dispatchers.handled

    async def expire():
        await eventually(lambda: dispatchers.handled > handled)
        node.clock.skip(3601)

    nursery.start_soon(expire)
    refused(await puller.http.get("/inbox", params={"wait": 20}), 401)


async def test_the_activity_stream_ends_with_its_session(node, owner):
    async with (await node.sign_in(owner)).stream("GET", "/api/events") as response:
        assert response.status_code == 200
        node.clock.skip(SESSION_LIFETIME_S)
        with trio.fail_after(10):
            await response.aread()
