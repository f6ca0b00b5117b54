import msgspec
import pytest

from posthouse.actors.identity.settings import Accounts, Signup
from tests.support.accounts import ok, refused
from tests.support.node import PASSWORD
from tests.support.receiver import LOOPBACK
from tests.support.sign_in import SignInServices


@pytest.fixture
async def services(nursery):
    return await SignInServices().start(nursery)


@pytest.fixture
async def node(start_node, services):
    services.register(node := await start_node(services.settings, LOOPBACK, Accounts(signup=Signup.OPEN)))
    return node


def octocat(email, verified=True, number=1, login="Octo_Cat"):
    other = {"email": "alice@example.com", "primary": False, "verified": False}
    return {"id": number, "login": login, "emails": [other, {"email": email, "primary": True, "verified": verified}]}


async def callback_url(browser, provider, **query):
    leaving = await browser.get(f"/api/auth/{provider}/start", params=query)
    assert leaving.status_code == 302, leaving.text
    return (await browser.get(leaving.headers["Location"])).headers["Location"]


async def visit(browser, provider, **query):
    return await browser.get(await callback_url(browser, provider, **query), headers={"Sec-Fetch-Site": "cross-site"})


async def test_a_newcomer_gets_an_account_that_outlives_a_change_of_email(node, owner, services):
    await node.add_agent(owner, "octo-cat")
    for email in ("Octo@example.com", "moved@example.com"):
        services.github.user, browser = octocat(email), node.client()
        for page in ("/app/cli?x=1", "/device?user_code=1", "/oauth/consent?request=" + "x" * 1480):
            assert (await visit(browser, "github", next=page)).headers["Location"] == node.url + page
        me = ok(await browser.get("/api/me"))
        assert (me["email"], me["handle"], me["verified"]) == ("octo@example.com", "octo-cat-2", True)
    unlink = f"/api/me/identities/{me['identities'][0]['id']}"
    assert "set a password" in refused(await browser.delete(unlink), 409)
    ok(await browser.put("/api/me/password", json={"password": PASSWORD}), 204)
    ok(await browser.delete(unlink), 204)
    assert ok(await browser.get("/api/me"))["identities"] == []


async def test_only_an_email_that_the_provider_vouches_for_reaches_an_account(node, owner, services):
    services.github.user = octocat(owner.email, verified=False)
    assert "does not vouch" in refused(await visit(node.http, "github"), 403)
    for claims in ({"email_verified": False, "hd": "example.com"}, {"email_verified": True}):
        services.google.user = {"sub": "7", "email": owner.email, **claims}
        assert "does not vouch" in refused(await visit(node.http, "google"), 403)
    refused(await node.http.get("/api/me"), 401)
    services.google.user |= {"hd": "example.com"}
    await visit(node.http, "google")
    assert ok(await node.http.get("/api/me"))["id"] == owner.id


async def test_an_unverified_account_is_joined_only_by_its_own_session(node, owner, services):
    await node.operator().post("/people/amend", json={"person": owner.email, "verified": False})
    services.github.user = octocat(owner.email)
    assert "unverified" in refused(await visit(node.http, "github"), 409)
    refused(await node.http.get("/api/auth/github/start?link=true"), 401)
    browser = await node.sign_in(owner)
    refused(await browser.get("/api/auth/github/start?link=true", headers={"Sec-Fetch-Site": "cross-site"}), 403)
    ok(await visit(browser, "github", link="true"), 302)
    await visit(node.http, "github")
    assert ok(await node.http.get("/api/me"))["verified"]
    refused(await visit(await node.sign_in(await node.add_person("bob")), "github", link="true"), 409)


async def test_a_callback_counts_only_in_the_browser_that_left_and_only_once(node, owner, services):
    services.github.user, browser, other = octocat(owner.email), node.client(), node.client()
    url = await callback_url(browser, "github")
    refused(await other.get(url), 403)
    late = await callback_url(other, "github")
    refused(await other.get(url), 403)
    refused(await browser.get(url.replace("github", "google")), 403)
    replaying = node.client(cookies=dict(browser.cookies))
    ok(await browser.get(url), 302)
    assert "bad_verification_code" in refused(await replaying.get(url), 403)
    node.clock.skip(600)
    assert "10 minutes" in refused(await other.get(late), 403)
    services.github.user = None
    assert "access_denied" in refused(await visit(other, "github"), 403)
    refused(await other.get("/api/auth/github/start", params={"next": "//elsewhere.example"}), 400)


async def test_a_provider_does_not_get_round_invitations_or_disabling(start_node, services):
    services.register(node := await start_node(services.settings, LOOPBACK))
    browser = await node.sign_in(await node.add_person("alice"))
    services.google.user = {"sub": "7", "email": "zoe@gmail.com", "email_verified": True, "name": "Zoë"}
    assert "--signup" in refused(await visit(node.http, "google"), 403)
    await visit(node.http, "google", invite=ok(await browser.post("/api/invites", json={}), 201)["token"])
    assert [one["slug"] for one in ok(await node.http.get("/api/me"))["workspaces"]] == ["alice"]
    ok(await node.operator().post("/people/disable", json={"person": "zoe", "successor": "alice"}))
    assert "disabled" in refused(await visit(node.http, "google"), 403)


async def test_a_wrong_secret_is_reported_in_the_providers_words(start_node, services):
    node = await start_node(msgspec.structs.replace(services.settings, google_client_secret="stale"), LOOPBACK)
    services.register(node)
    services.google.user = {"sub": "7"}
    assert "invalid_client" in refused(await visit(node.http, "google"), 403)
