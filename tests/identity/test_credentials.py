from posthouse.routes.identity.sessions import SignIn
from posthouse.wire.a2a.cards import Card, Interface, Skill
from posthouse.wire.settings import Site
from tests.support.node import PASSWORD, bearer
from tests.support.puppet import Puppet

CARD = "/a/{}/.well-known/agent-card.json"


async def test_signing_in_forgives_case_and_reveals_nothing(node, owner):
    wrong = [
        await node.http.post("/api/login", json={"email": email, "password": "wrong password"})
        for email in (owner.email, "nobody@example.com")
    ]
    assert [(one.status_code, one.text) for one in wrong] == [(401, wrong[0].text)] * 2
    response = await node.http.post("/api/login", json={"email": " Alice@Example.COM ", "password": PASSWORD})
    cookie = response.headers["Set-Cookie"]
    assert cookie.startswith("a2a_session=") and "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert (await node.http.get("/api/addresses")).status_code == 200
    node.clock.skip(30 * 24 * 3600)
    assert (await node.http.get("/api/addresses")).status_code == 401


async def test_sign_in_is_throttled_whatever_the_client_claims_to_be(start_node):
    node = await start_node(SignIn(login_rate=2))
    for number, status in enumerate((401, 401, 429)):
        headers = {"X-Forwarded-For": f"203.0.113.{number}"}
        response = await node.http.post("/api/login", json={"email": "a@b", "password": "x"}, headers=headers)
        assert response.status_code == status
    assert int(response.headers["Retry-After"]) > 0


async def test_another_site_cannot_use_a_session(node, owner):
    browser = await node.sign_in(owner)
    for headers, status in (
        ({"Origin": "https://evil.example"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Origin": node.url, "Sec-Fetch-Site": "same-origin"}, 201),
    ):
        assert (await browser.post("/api/addresses", json={"handle": "bot"}, headers=headers)).status_code == status


async def test_handles_are_tidied_checked_and_unique(node, owner):
    for handle, status in {" @My-Bot ": 201, "my-bot": 409, "alice": 409, "admin": 400, "a": 400, "bö": 400}.items():
        response = await node.http.post("/api/addresses", json={"handle": handle}, headers=bearer(owner.token))
        assert response.status_code == status, handle


async def test_a_workspace_lists_only_its_own_addresses_with_their_load(node, owner):
    agent, puppet = await node.add_agent(owner, "worker"), Puppet()
    await node.add_agent(await node.add_person("bob"), "foreign")
    await node.connect(agent, puppet, capacity=1)
    for _ in range(3):
        await node.caller(owner, agent).start()
    await puppet.next()
    person, worker = (await node.http.get("/api/addresses", headers=bearer(owner.token))).json()["addresses"]
    assert (person["handle"], person["kind"], worker["online"]) == ("alice", "human", True)
    assert worker["stats"] == {"sessions": 1, "capacity": 1, "inFlight": 1, "waiting": 2}
    for headers in (bearer(agent.token), bearer(owner.token) | {"Lagrange-Workspace": "bob"}):
        assert (await node.http.get("/api/addresses", headers=headers)).status_code == 403


async def test_no_token_is_stored_in_the_clear(node, owner):
    agent, browser = await node.add_agent(owner, "worker"), await node.sign_in(owner)
    stored = b"".join(path.read_bytes() for path in node.folder.glob("posthouse.db*"))
    assert b"worker" in stored
    for secret in (owner.token, agent.token, browser.cookies["a2a_session"], PASSWORD):
        assert secret.encode() not in stored


async def test_the_operators_routes_are_not_on_the_network(node):
    assert (await node.operator().get("/statistics")).status_code == 200
    assert (await node.http.get("/statistics")).status_code == 404


async def test_an_offline_agents_card_has_only_public_urls(start_node):
    node = await start_node(Site(public_url="https://post.example/"))
    owner = await node.add_person("alice")
    own = Card("Own", "Its own words", "2", [Interface("http://10.0.0.1/", "JSONRPC", "1.0")], skills=[Skill("s")])
    for handle, access in (("shown", "connections"), ("hidden", "workspace")):
        (await node.connect(await node.add_agent(owner, handle, access=access), Puppet(own))).scope.cancel()
    await node.restart()
    response = await node.http.get(CARD.format("shown"), headers={"Host": "evil.example"})
    card = response.json()
    assert (card["name"], card["skills"][0]["id"], next(iter(card["securitySchemes"]))) == ("Own", "s", "bearer")
    assert card["supportedInterfaces"][0]["url"] == "https://post.example/a/shown/rpc"
    assert "http://" not in response.text
    assert "Its own words" not in (await node.http.get(CARD.format("hidden"))).text
    assert "Its own words" in (await node.http.get(CARD.format("hidden"), headers=bearer(owner.token))).text
    signed_in = await node.http.post("/api/login", json={"email": owner.email, "password": PASSWORD})
    assert signed_in.headers["Set-Cookie"].startswith("__Host-a2a_session=")
