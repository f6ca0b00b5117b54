import pytest

from tests.support.accounts import ok, refused, with_key
from tests.support.oauth import status_of
from tests.support.workspaces import add_member


@pytest.fixture
async def tokens(node, owner):
    """Bob is an admin of Alice's workspace and has one of his own. Tokens are named maker/agent."""
    at_home = await node.add_person("bob")
    node.bob = await add_member(node, owner, at_home, "admin")
    made = {"bob/elsewhere": await node.add_agent(at_home, "elsewhere")}
    made |= {"bob/bobs": await node.add_agent(node.bob, "bobs"), "alice/hers": await node.add_agent(owner, "hers")}
    made = {name: agent.token for name, agent in made.items()}
    for maker, handle in ((owner, "bobs"), (node.bob, "hers")):
        issued = await with_key(node, maker).post(f"/api/addresses/{handle}/tokens")
        made[f"{maker.handle}/{handle}"] = ok(issued, 201)["token"]
    assert await revoked(node, made) == set()
    return made


async def revoked(node, tokens):
    return {name for name, token in tokens.items() if await status_of(node, token) == 401}


@pytest.mark.parametrize(("query", "expected"), [("", {"bob/bobs", "bob/hers"}), ("?keepTokens=true", set())])
async def test_removing_a_member_revokes_the_tokens_that_they_made_there(node, owner, tokens, query, expected):
    browser = await node.sign_in(owner)
    ok(await browser.put("/api/addresses/bobs/owner", json={"owner": "alice"}))
    ok(await browser.delete(f"/api/workspace/members/{node.bob.id}{query}"), 204)
    assert await revoked(node, tokens) == expected


async def test_someone_who_leaves_cannot_keep_their_tokens(node, tokens):
    browser, path = await node.sign_in(node.bob), f"/api/workspace/members/{node.bob.id}?workspace=alice"
    assert "keepTokens" in refused(await browser.delete(f"{path}&keepTokens=true"), 403)
    ok(await browser.delete(path), 204)
    assert await revoked(node, tokens) == {"bob/bobs", "bob/hers"}


@pytest.mark.parametrize(("keep", "expected"), [(False, {"bob/bobs", "bob/hers", "bob/elsewhere"}), (True, set())])
async def test_disabling_a_person_revokes_the_tokens_that_they_made_anywhere(node, tokens, keep, expected):
    disabling = {"person": "bob", "successor": "alice", "keepTokens": keep}
    handover = ok(await node.operator().post("/people/disable", json=disabling))
    assert handover["madeTokensFor"] == ["bobs", "elsewhere", "hers"]
    assert await revoked(node, tokens) == expected
