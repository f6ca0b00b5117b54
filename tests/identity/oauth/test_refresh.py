import trio

from tests.support.accounts import ok
from tests.support.node import bearer
from tests.support.oauth import error_of, status_of


async def test_processes_that_share_a_refresh_token_all_get_the_same_next_one(node, browser, client):
    shared, renewed = await client.tokens(browser, "helper"), []

    async def refresh():
        renewed.append(ok(await client.refresh(shared)))

    async with trio.open_nursery() as nursery:
        for _ in range(5):
            nursery.start_soon(refresh)
    assert len({tokens["refresh_token"] for tokens in (shared, *renewed)}) == 2
    assert [await status_of(node, tokens) for tokens in renewed] == [200] * 5
    ok(await client.refresh(renewed[-1]))


async def test_the_grace_outlives_a_restart_and_using_it_does_not_extend_it(node, browser, client):
    first = await client.tokens(browser, "helper")
    node.clock.skip(3600)
    second = ok(await client.refresh(first))
    await node.restart()
    node.clock.skip(570)
    assert ok(await client.refresh(first))["refresh_token"] == second["refresh_token"]
    node.clock.skip(31)
    assert error_of(await client.refresh(first)) == "invalid_grant"
    assert (await status_of(node, second), error_of(await client.refresh(second))) == (401, "invalid_grant")


async def test_a_persons_token_for_mcp_is_refreshed_and_still_opens_nothing_else(node, browser, client):
    resource = f"{node.url}/mcp"
    assert "until you revoke it</h2>" in (await browser.get(client.url(resource=resource), follow_redirects=True)).text
    first = await client.tokens(browser, resource=resource)
    node.clock.skip(7 * 24 * 3600)
    assert error_of(await client.refresh(first, resource=node.url)) == "invalid_target"
    second = ok(await client.refresh(first))
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "get_balance"}}
    assert not ok(await node.http.post("/mcp", json=call, headers=bearer(second["access_token"])))["result"]["isError"]
    assert await status_of(node, second) == 401

    (grant,) = ok(await browser.get("/api/me/grants"))["grants"]
    ok(await browser.delete(f"/api/me/grants/{grant['id']}"), 204)
    assert error_of(await client.refresh(second)) == "invalid_grant"
