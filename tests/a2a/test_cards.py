"""Cards, the registry and the page of an address."""

import copy

import jwt
import pytest
import rfc8785
from a2a.client.card_resolver import parse_agent_card
from a2a.compat.v0_3 import types as official
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier

from posthouse.actors.identity.addresses import SaveCard
from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.signing import KEY_RING, RotateKeys
from posthouse.providers.agents.web_service import WebService
from posthouse.wire.a2a.lint import lint
from posthouse.wire.a2a.v03.cards import read_card
from posthouse.wire.codec import encode
from posthouse.wire.settings import Site
from tests.support.a2a import RpcError
from tests.support.node import bearer

CARD = "/.well-known/agent-card.json"
OWN = {
    "name": "Übersetzer",
    "description": "See http://10.0.0.5:9000/docs, or https://example.org/docs.",
    "version": "2",
    "supportedInterfaces": [
        {"url": "https://origin.example.com/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    ],
    "defaultInputModes": ["text/plain"],
    "defaultOutputModes": ["text/plain"],
    "capabilities": {
        "extensions": [
            {"uri": "urn:x", "params": {"at": "HTTP://[::1]/x", "n": [3, 2**60, 0.5, None, ""], "no": False, "e": {}}}
        ]
    },
    "provider": {"organization": "Acme", "url": "https://box.tailnet.ts.net"},
    "documentationUrl": "https://origin.example.com/docs",
    "iconUrl": "https://user:secret@example.org/icon.png",
    "skills": [{"id": "de", "name": "Straße", "description": "<script>alert(1)</script>", "tags": ["German"]}],
    "securitySchemes": {"own": {"openIdConnectSecurityScheme": {"openIdConnectUrl": "http://sso/"}}},
    "signatures": [{"protected": "e30", "signature": "own"}],
}


async def add(node, owner, handle, card=OWN, **fields):
    agent = await node.add_agent(owner, handle, **fields)
    await node.system.ask(DIRECTORY, SaveCard(agent.id, card if isinstance(card, bytes) else encode(card)))
    return agent


async def verify(node, card):
    keys = jwt.PyJWKSet.from_dict((await node.http.get("/.well-known/jwks.json")).json())
    create_signature_verifier(lambda kid, jku: keys[kid], ["ES256"])(parse_agent_card(copy.deepcopy(card)))


async def test_no_private_url_is_left_and_all_are_the_public_urls(start_node):
    node = await start_node(Site(public_url="https://node.example.net"))
    await add(node, await node.add_person("alice"), "worker")
    for path in (CARD, "/.well-known/agent.json", ""):
        response = await node.http.get(f"/a/worker{path}")
        leaks = ["http:", "10.0.0.5", "origin.", "::1", "ts.net", "secret", "sso", '"own"']
        assert [leak for leak in leaks if leak in response.text.lower()] == []
    card = response.json()
    assert card["description"] == "See https://node.example.net/a/worker, or https://example.org/docs."
    assert all(each["url"].startswith("https://node.example.net/a/worker") for each in card["supportedInterfaces"])


async def test_the_sdk_verifies_a_card_until_it_is_altered(node, owner):
    await add(node, owner, "worker")
    card = (await node.http.get(f"/a/worker{CARD}")).json()
    await verify(node, card)
    with pytest.raises(InvalidSignaturesError):
        await verify(node, card | {"name": "Impostor"})
    await node.system.ask(KEY_RING, RotateKeys(revoke=True))
    await verify(node, (await node.http.get(f"/a/worker{CARD}")).json())


async def test_a_card_with_no_canonical_form_is_served_unsigned(node, owner):
    await add(node, owner, "worker", encode(OWN).replace(b"0.5", b"1e999"))
    assert "signatures" not in (await node.http.get("/a/worker")).raise_for_status().json()


async def test_a_card_is_cached_until_it_changes(node, owner):
    agent = await add(node, owner, "worker")
    first = await node.http.get(f"/a/worker{CARD}")
    assert first.headers["Cache-Control"] == "public, max-age=60"
    cached = {"If-None-Match": f'"other", W/{first.headers["ETag"]}'}
    again = await node.http.get(f"/a/worker{CARD}", headers=cached)
    assert (again.status_code, again.content, again.headers["ETag"]) == (304, b"", first.headers["ETag"])
    await node.system.ask(DIRECTORY, SaveCard(agent.id, encode(OWN | {"version": "3"})))
    assert (await node.http.get(f"/a/worker{CARD}", headers=cached)).json()["version"] == "3"


async def test_a_card_with_gaps_suits_strict_0_3_clients(node, owner):
    gaps = {"skills": [{"name": "Only a name"}], "provider": {"organization": "Acme"}}
    await add(node, owner, "worker", gaps | {"supportedInterfaces": OWN["supportedInterfaces"]})
    for path, headers in (
        (CARD, {}),
        ("/.well-known/agent.json", {}),
        (f"/v0.3{CARD}", {}),
        (CARD, {"A2A-Version": "0.3"}),
    ):
        card = official.AgentCard.model_validate((await node.http.get(f"/a/worker{path}", headers=headers)).json())
        assert (card.url, card.security) == (f"{node.url}/a/worker/rpc", [{"bearer": []}])
    entry = (await node.http.get("/api/public/addresses/worker")).json()
    assert entry["grade"] == "non-conformant" and "skills[0].id" in [each["path"] for each in entry["findings"]]


@pytest.mark.parametrize(
    ("access", "is_anonymous", "version", "suits_0_3"),
    [
        ("connections", True, "", True),
        ("public", False, "", True),
        ("connections", False, "1.0", False),
        ("public", True, "", False),
    ],
)
async def test_one_url_serves_both_versions(node, owner, access, is_anonymous, version, suits_0_3):
    await add(node, owner, "worker", access=access)
    headers = bearer(None if is_anonymous else owner.token) | {"A2A-Version": version}
    response = await node.http.get(f"/a/worker{CARD}", headers=headers)
    assert ("url" in response.json(), lint(response.content).findings) == (suits_0_3, [])
    await verify(node, response.json())


async def test_a_card_for_both_versions_is_also_signed_as_it_is_written(node, owner):
    await node.add_agent(owner, "worker", access="public")
    card = (await node.http.get(f"/a/worker{CARD}", headers=bearer(owner.token))).json()
    signed = card.pop("signatures")[1]
    keys = jwt.PyJWKSet.from_dict((await node.http.get("/.well-known/jwks.json")).json())
    token = f"{signed['protected']}.{jwt.utils.base64url_encode(rfc8785.dumps(card)).decode()}.{signed['signature']}"
    assert b'"preferredTransport"' in jwt.api_jws.decode(token, keys[jwt.get_unverified_header(token)["kid"]])


@pytest.mark.parametrize(("change", "grade"), [({}, "near-conformant"), ({"version": ""}, "non-conformant")])
async def test_lint_and_the_registry_give_a_card_of_0_3_one_grade(node, owner, change, grade):
    shared = {name: OWN[name] for name in ("name", "description", "version", "capabilities", "defaultInputModes")}
    body = encode(shared | {"url": "https://example.com", "protocolVersion": "0.3.0", "skills": []} | change)
    await add(node, owner, "worker", encode(read_card(body)))
    entry = (await node.http.get("/api/public/addresses/worker")).json()
    assert (entry["grade"], encode(entry["findings"])) == (grade, encode(lint(body).findings))


async def test_the_card_that_is_written_for_a_script_is_conformant(node, owner):
    await add(node, owner, "worker", encode(await WebService(node.client(), node.url, {}).card()))
    assert (await node.http.get("/api/public/addresses/worker")).json()["grade"] == "conformant"


async def test_a_workspaces_own_address_shows_outsiders_nothing(node, owner):
    agent, outsider = await add(node, owner, "inner", access="workspace"), await node.add_person("bob")
    for person in (None, outsider, owner):
        headers = bearer(person and person.token)
        for path, accept in (
            ("/a/inner", "text/html"),
            ("/a/inner", "*/*"),
            ("/a/inner/extendedAgentCard", "*/*"),
            ("/api/public/addresses/inner", "*/*"),
        ):
            response = await node.http.get(path, headers=headers | {"Accept": accept})
            assert ("Übersetzer" in response.text) == (person is owner), path
            assert person is None or "public" not in response.headers.get("Cache-Control", "")
    await verify(node, await node.caller(owner, agent).call("GetExtendedAgentCard"))
    with pytest.raises(RpcError, match="-32004"):
        await node.caller(owner, await node.add_agent(owner, "open", access="public")).call("GetExtendedAgentCard")


async def test_a_persons_card_has_one_skill(node, owner):
    card = (await node.http.get("/a/alice", headers=bearer(owner.token))).json()
    assert [skill["id"] for skill in card["skills"]] == ["ask"]
    agent = await node.add_agent(owner, "worker")
    assert (await node.http.get("/a/~owner", headers=bearer(agent.token))).json() == card


async def test_a_browser_gets_a_page_in_which_the_agents_text_stays_text(node, owner):
    await add(node, owner, "worker")
    page = await node.http.get("/a/worker", headers={"Accept": "text/html,application/xml;q=0.9,*/*;q=0.8"})
    assert page.headers["Content-Type"].startswith("text/html")
    assert "&lt;script&gt;" in page.text and "<script>" not in page.text


async def test_the_registry_searches_and_pages(node, owner):
    for handle in ("aa", "bb", "cc"):
        await add(node, owner, handle)
    await add(node, owner, "inner", access="workspace")
    await node.add_agent(owner, "plain", description="Plays chess")

    async def handles(**query):
        found = []
        while query.get("cursor", "") is not None:
            page = (await node.http.get("/registry/agents", params=query)).json()
            found.append([agent["handle"] for agent in page["agents"]])
            query["cursor"] = page["next"]
        return found

    assert await handles(limit=2) == [["aa", "bb"], ["cc", "plain"]]
    assert await handles(q=" STRASSE  übersetzer", limit=2) == [["aa", "bb"], ["cc"]]
    assert await handles(q="@plain chess") == [["plain"]]
    assert await handles(skill="german", q="bb") == [["bb"]]
    for miss in ({"q": "10.0.0.5"}, {"q": "%"}, {"skill": "germ"}):
        assert await handles(**miss) == [[]]
    entry = (await node.http.get("/registry/agents")).json()["agents"][0]
    assert (entry["grade"], entry["online"], entry["card"]["name"]) == ("conformant", False, "Übersetzer")


async def test_a_session_learns_how_its_workspaces_stand(node, owner):
    await node.add_agent(owner, "worker")
    for person, status in ((owner, "member"), (await node.add_person("bob"), "none")):
        entry = (await (await node.sign_in(person)).get("/api/public/addresses/worker")).json()
        assert entry["workspaces"] == [{"workspace": person.handle, "status": status}]
