from posthouse.wire.ledger.spending import Purchase
from tests.support.credits import PlaceDirectly, ok

DAY_S = 24 * 3600


async def pages(market, token, path):
    """The rows of each page, two at a time."""
    found, query = [], {}
    while True:
        page = ok(await market.get(token, path, limit=2, **query))
        found.append(page["redemptions"])
        if page["nextCursor"] is None:
            return found
        query = {"cursor": page["nextCursor"]}


async def test_spending_is_what_was_captured_on_each_day(market):
    for held_uc, captured_uc, days_later in [(900, 900, 1), (100, 70, 0), (30, 30, 2), (5, 5, 0)]:
        ok(await market.redeem("capture", await market.hold(held_uc), captured_uc))
        market.node.clock.skip(days_later * DAY_S)
    await market.hold(1000)
    ok(await market.redeem("release", await market.hold(200)))

    path = f"/v1/owner/agents/{market.agent.id}/spending"
    days = ok(await market.get(market.alice.token, path, days=3))["days"]
    assert [day["spentUc"] for day in days] == ["100", "0", "5"]
    assert days[-1]["spentUc"] == (await market.balance())["spentTodayUc"]
    assert (await market.get(market.alice.token, path, days=93)).status_code == 400


async def test_open_holds_page_through_those_with_and_without_a_deadline(market):
    vouchers = [await market.hold(10) for _ in range(4)]
    ok(await market.redeem("release", vouchers.pop()))
    endless = [f"red_{number}" for number in range(3)]
    for hold_id in endless:
        await market.node.system.ask(market.agent.id, PlaceDirectly(Purchase(hold_id, 7, None)))

    found = await pages(market, market.alice.token, f"/v1/owner/agents/{market.agent.id}/holds")
    assert [[hold["id"] for hold in page] for page in found] == [endless[:2], [endless[2], vouchers[0]], vouchers[1:]]


async def test_a_merchant_pages_through_its_own_redemptions_newest_first(market):
    holds = [await market.hold(10) for _ in range(3)]
    ok(await market.redeem("capture", holds[0], 4))
    other_id, other_key, _ = await market.add_merchant(market.alice, "other.example")

    first, second = await pages(market, market.key, f"{market.path}/redemptions")
    assert [(each["id"], each["status"], each["offerName"]) for each in first + second] == [
        (holds[2], "held", "Unit"),
        (holds[1], "held", "Unit"),
        (holds[0], "captured", "Unit"),
    ]
    assert await pages(market, other_key, f"/v1/merchants/{other_id}/redemptions") == [[]]
