"""Model calls under an address's default budget."""

from tests.support.credits import ok


async def test_an_anonymous_callers_task_is_bounded_until_the_owner_allows_more(studio):
    ok(await studio.browser.patch("/api/addresses/writer", json={"access": "public", "defaultBudgetUc": "1"}))
    task = await studio.node.caller(None, studio.writer).start()
    assert (await studio.chat(task, wait=0)).status_code == 402
    await studio.decide(*await studio.questions(), "approve")
    assert (await studio.chat(task)).status_code == 200
