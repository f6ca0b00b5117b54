from tests.support.accounts import ok, with_key


async def test_both_sides_hear_of_a_request_except_a_block_or_one_to_a_person(node, owner):
    await node.add_agent(owner, "helper")
    alice, bob = with_key(node, owner), with_key(node, await node.add_person("bob"))
    ok(await alice.put("/api/addresses/alice/access", json={"access": "connections"}))
    asked = ok(await bob.post("/api/connections", json={"to": "helper"}), 201)
    for decision in ({"status": "accepted"}, {"ratePerMin": 5}, {"status": "blocked"}):
        ok(await alice.put(f"/api/connections/{asked['id']}", json=decision))
    ok(await bob.post("/api/connections", json={"to": "alice"}), 201)

    async def heard(client):
        entries = ok(await client.get("/api/activity", params={"since": 0}))["entries"]
        return [(each["recipient"], each["data"]["status"]) for each in entries if each["kind"] == "connection"]

    assert await heard(alice) == [("helper", "pending"), ("helper", "accepted"), ("helper", "blocked")]
    assert await heard(bob) == [("helper", "pending"), ("helper", "accepted"), ("alice", "pending")]
