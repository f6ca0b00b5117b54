import json
import os

import pytest
import trio
import trustme

from posthouse.actors.identity.settings import Accounts
from posthouse.routes.identity.tenants import Hosting
from posthouse.wire.settings import Site
from tests.support.node import PASSWORD, bearer
from tests.support.programs import require
from tests.support.workspaces import add_member

PATH = "/api/v1/tenants"
CONTRACT_EXAMPLE = """curl -sS -X POST "$HOST/api/v1/tenants" \\
  -H 'content-type: application/json' \\
  -H "origin: $HOST" \\
  -b '__Host-a2a_session=…' \\
  -d '{"name":"northwind"}'"""


@pytest.fixture
async def browser(node, owner):
    return await node.sign_in(owner)


async def refusal(client, name):
    response = await client.post(PATH, json={"name": name})
    return response.status_code, response.json().get("error")


async def test_the_contracts_curl_example_works_over_https(start_node, tmp_path):
    require("curl")
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "node.pem")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    node = await start_node(Site(tls_cert=str(tmp_path / "node.pem"), address_domain="agents.test"), Hosting("eu"))
    host = node.wiring.get(Site).public_url
    environment = {"PATH": os.environ["PATH"], "HOST": host, "CURL_CA_BUNDLE": str(tmp_path / "ca.pem")}

    async def shell(command):
        return (
            await trio.run_process(["sh", "-c", command], env=environment, cwd=tmp_path, capture_stdout=True)
        ).stdout

    login = json.dumps({"email": (await node.add_person("alice")).email, "password": PASSWORD})
    await shell(f"curl -sS -c jar $HOST/api/login -H 'content-type: application/json' -d '{login}'")
    name, session = (tmp_path / "jar").read_text().split()[-2:]
    assert name == "__Host-a2a_session"
    created = json.loads(await shell(CONTRACT_EXAMPLE.replace("…", session)))
    assert created.pop("id")
    assert created.pop("owner_token").startswith("lgr_")
    url = f"https://northwind.agents.test:{node.port}"
    expected = {"tenant": "northwind", "status": "active", "region": "eu", "version": 1, "pushed": True}
    assert created == expected | {"public_url": url}


async def test_the_list_has_the_accounts_own_tenants_without_their_tokens(node, browser):
    created = (await browser.post(PATH, json={"name": " NorthWind\n"})).json()
    assert created["public_url"] == f"{node.url}/a/northwind"
    inbox = await node.http.get(f"{created['public_url']}/owner/inbox", headers=bearer(created["owner_token"]))
    assert inbox.status_code == 200
    row = {"id": created["id"], "name": "northwind", "status": "active", "public_url": created["public_url"]}
    assert (await browser.get(PATH)).json() == {"tenants": [row | {"version": 1}]}
    assert (await (await node.sign_in(await node.add_person("bob"))).get(PATH)).json() == {"tenants": []}


async def test_403_forbidden_comes_before_the_session(node, browser):
    body, as_json = b'{"name":"northwind"}', {"Content-Type": "application/json"}
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    for client in (browser, node.http, node.client(headers=bearer("lgk_unknown"))):
        for headers in (
            {},
            {"Content-Type": "text/plain"},
            {"Content-Type": "application/ld+json"},
            form,
            form | {"Origin": node.url},
            as_json | {"Origin": "https://elsewhere.test"},
            as_json | {"Origin": "null"},
            as_json | {"Sec-Fetch-Site": "same-site"},
        ):
            response = await client.post(PATH, content=body, headers=headers)
            assert (response.status_code, response.json()) == (403, {"error": "forbidden"}), headers
    headers = {"Content-Type": "Application/JSON; charset=utf-8", "Sec-Fetch-Site": "none"}
    assert (await browser.post(PATH, content=body, headers=headers)).status_code == 201


async def test_401_unauthorized_without_the_session(node, owner):
    for headers in ({}, {"Cookie": "a2a_session=stale"}, bearer(owner.token), bearer("lgk_unknown")):
        for method in ("GET", "POST"):
            response = await node.http.request(method, PATH, json={"name": "!"}, headers=headers)
            assert (response.status_code, response.json()["error"]) == (401, "unauthorized")
            assert response.json().keys() == {"error", "error_description", "docs"}
            assert response.headers["WWW-Authenticate"] == 'Bearer realm="a2a.exposed"'


async def test_400_invalid_name(browser):
    for name in ("abc", "www", "a" * 33, "-abcd", "abcd-", "ab_cd", "ab.cd", "ab\ncd", "nörth", "", None, 1234):
        assert await refusal(browser, name) == (400, "invalid_name"), name
    broken = await browser.post(PATH, content=b"{", headers={"Content-Type": "application/json"})
    assert broken.json()["error"] == "invalid_name"
    assert [await refusal(browser, name) for name in ("a--1", "a" * 32)] == [(201, None)] * 2


async def test_400_reserved_name(browser):
    assert [await refusal(browser, name) for name in ("admin", "Docs")] == [(400, "reserved_name")] * 2


async def test_403_limit_holds_under_concurrent_creates(start_node):
    node = await start_node(Accounts(max_agents=2))
    browser, outcomes = await node.sign_in(await node.add_person("alice")), []

    async def create(name):
        outcomes.append(await refusal(browser, name))

    async with trio.open_nursery() as nursery:
        for number in range(10):
            nursery.start_soon(create, f"agent-{number}")
    assert sorted(outcomes) == [(201, None)] * 2 + [(403, "limit")] * 8
    assert (await browser.post("/api/addresses", json={"handle": "another-way"})).status_code == 403
    await browser.delete(f"/api/addresses/{(await browser.get(PATH)).json()['tenants'][0]['name']}")
    assert await refusal(browser, "freed") == (201, None)


async def test_409_taken(browser, agent):
    assert [await refusal(browser, name) for name in ("NORTHWIND", "alice")] == [(409, "taken")] * 2


async def test_a_viewer_makes_no_tenant(node, owner):
    viewer = await node.sign_in(await add_member(node, owner, "bob", "viewer"))
    assert await refusal(viewer, "northwind") == (403, "forbidden")


async def test_the_browser_form_returns_to_the_dashboard(node, browser):
    async def post(client, origin=node.url):
        response = await client.post(PATH, data={"name": "northwind"}, headers={"Origin": origin} if origin else {})
        return response.status_code, response.headers.get("Location")

    assert await post(browser, "https://elsewhere.test") == await post(browser, None) == (403, None)
    assert await post(node.http) == (303, f"{node.url}/app?error=unauthorized")
    assert await post(browser) == (303, f"{node.url}/app?created=northwind")
    assert await post(browser) == (303, f"{node.url}/app?error=taken")


async def test_the_api_catalog_leads_to_each_description(node):
    response = await node.http.get("/.well-known/api-catalog")
    profile = 'application/linkset+json; profile="https://www.rfc-editor.org/info/rfc9727"'
    assert response.headers["Content-Type"] == profile
    assert (await node.http.head("/.well-known/api-catalog")).links["api-catalog"]["url"] == str(response.url)
    *apis, catalog = response.json()["linkset"]
    assert [item["href"] for item in catalog["item"]] == [api["anchor"] for api in apis]
    (description,) = apis[0]["service-desc"]
    assert PATH in (await node.http.get(description["href"])).json()["paths"]
