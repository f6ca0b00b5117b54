import trio

from tests.support.credits import ok
from tests.support.node import bearer


async def events_during(market, reader, action, **query):
    """The lines of a reader's stream from before an action up to an entry that is made after it."""
    async with market.node.http.stream("GET", "/api/events", params=query, headers=bearer(reader.token)) as response:
        lines = response.aiter_lines()

        async def through_an_entry():
            agent = await market.node.add_agent(reader, f"marker-{len(market.node.db.rows('SELECT 1 FROM addresses'))}")
            read = []
            with trio.fail_after(20):
                while agent.handle not in (line := await anext(lines)):
                    read.append(line)
            return read

        await through_an_entry()
        await action()
        return await through_an_entry()


async def test_those_who_ask_hear_that_a_balance_in_their_workspace_changed(market):
    async def sell():
        ok(await market.redeem("capture", await market.hold(10)))

    async def freeze():
        ok(await market.freeze(True))

    stranger = await market.node.add_person("stranger")
    for reader, action, asks, hears in [
        (market.alice, sell, "true", True),
        (market.sam, sell, "true", True),
        (stranger, sell, "true", False),
        (market.alice, sell, "false", False),
        (market.alice, freeze, "true", True),
    ]:
        lines = await events_during(market, reader, action, balances=asks)
        assert ("event: balances" in lines) == hears, (reader.handle, action.__name__, asks)
