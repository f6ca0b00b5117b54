from tests.support.accounts import ok, refused, with_key


async def test_a_new_agent_is_hidden_until_someone_opens_it(node, owner):
    alice, eve = with_key(node, owner), with_key(node, await node.add_person("eve"))
    created = ok(await alice.post("/api/addresses", json={"handle": "payroll", "description": "Pays staff"}), 201)
    assert created["address"]["access"] == "workspace"
    for stranger in (node.http, eve):
        assert ok(await stranger.get("/registry/agents"))["agents"] == []
        refused(await stranger.get("/api/public/addresses/payroll"), 404)
        assert "Pays staff" not in (await stranger.get("/a/payroll/.well-known/agent-card.json")).text
    ok(await alice.put("/api/addresses/payroll/access", json={"access": "connections"}))
    assert "Pays staff" in (await node.http.get("/registry/agents")).text


async def test_a_hosted_tenant_takes_connections_from_the_start(node, owner):
    browser = await node.sign_in(owner)
    ok(await browser.post("/api/v1/tenants", json={"name": "northwind"}), 201)
    assert ok(await node.http.get("/api/public/addresses/northwind"))["access"] == "connections"
