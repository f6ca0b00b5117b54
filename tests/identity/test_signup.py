import pytest

from posthouse.actors.identity.directory import DIRECTORY
from posthouse.actors.identity.settings import Accounts, Signup
from posthouse.actors.identity.sign_in.signup import IssueSetupLink
from tests.support.accounts import application, logs_in, ok, refused, token_of, with_key
from tests.support.node import PASSWORD

OPEN = Accounts(signup=Signup.OPEN)


@pytest.fixture
async def mailing(start_node, smtp):
    node = await start_node(smtp.settings, OPEN)
    node.alice = await node.add_person("alice")
    return node


async def test_only_the_newest_setup_link_makes_the_operator_and_only_once(start_node):
    node = await start_node(OPEN)
    assert "setup link" in refused(await node.http.post("/api/signup", json=application("eve")), 403)
    old, new = [token_of(await node.system.ask(DIRECTORY, IssueSetupLink())) for _ in range(2)]
    assert ok(await node.http.get("/api/auth/methods"))["needsSetup"]
    refused(await node.http.post("/api/setup", json=application("ann", token=old)), 410)
    assert "reserved" in refused(await node.http.post("/api/setup", json=application("admin", token=new)), 400)
    ok(await node.http.post("/api/setup", json=application("ann", token=new)), 201)
    me = ok(await node.http.get("/api/me"))
    assert (me["operator"], me["verified"], me["workspace"]["role"]) == (True, True, "owner")
    refused(await node.http.post("/api/setup", json=application("bob", token=new)), 410)
    assert await node.system.ask(DIRECTORY, IssueSetupLink()) is None


async def test_a_setup_link_dies_when_someone_is_added_another_way(node):
    token = token_of(await node.system.ask(DIRECTORY, IssueSetupLink()))
    await node.add_person("alice")
    refused(await node.http.post("/api/setup", json=application("eve", token=token)), 410)


async def test_by_default_signing_up_takes_an_invitation_and_mail_is_off(node, owner):
    assert "--signup" in refused(await node.http.post("/api/signup", json=application("bob")), 403)
    for path in ("/api/login/link", "/api/password/reset"):
        assert "--smtp-host" in refused(await node.http.post(path, json={"email": owner.email}), 503)
    assert "--github-client-id" in refused(await node.http.get("/api/auth/github/start"), 503)
    refused(await node.http.get("/api/auth/myspace/start"), 404)
    methods = ok(await node.http.get("/api/auth/methods"))
    assert [name for name, value in methods.items() if value is True] == ["password"]


async def test_signing_up_makes_the_account_only_when_the_email_is_verified(mailing, smtp):
    browser = mailing.client()
    body = application("bob", email=" Bob@Example.com ", handle="@Bob", displayName="Böb")
    assert ok(await browser.post("/api/signup", json=body), 202) == {"next": "verify"}
    assert not await logs_in(mailing, "bob@example.com")
    token = token_of((await smtp.next("bob@example.com")).link)
    refused(await browser.post("/api/login/link/claim", json={"token": token}), 410)
    ok(await browser.post("/api/auth/verify", json={"token": token}))
    me = ok(await browser.get("/api/me"))
    assert (me["verified"], me["operator"], me["displayName"], me["workspace"]["slug"]) == (True, False, "Böb", "bob")
    assert await logs_in(mailing, "bob@example.com")
    refused(await browser.post("/api/auth/verify", json={"token": token}), 410)


async def test_a_click_does_not_finish_a_strangers_signup(mailing, smtp):
    ok(await mailing.client().post("/api/signup", json=application("bob", password="the stranger's")), 202)
    strangers = token_of((await smtp.next("bob@example.com")).link)
    ok(await mailing.http.post("/api/signup", json=application("bob")), 202)
    own = token_of((await smtp.next("bob@example.com")).link)
    for password in ("", PASSWORD):
        refused(await mailing.http.post("/api/auth/verify", json={"token": strangers, "password": password}), 403)
    ok(await mailing.client().post("/api/auth/verify", json={"token": own, "password": PASSWORD}))
    refused(await mailing.http.post("/api/auth/verify", json={"token": strangers, "password": "the stranger's"}), 410)


async def test_replies_are_alike_for_emails_with_and_without_accounts(mailing, smtp):
    for path in ("/api/signup", "/api/login/link", "/api/password/reset"):
        known, unknown = [
            await mailing.client().post(path, json=application("new", email=email, password="another one"))
            for email in ("alice@example.com", "new@example.com")
        ]
        assert (known.status_code, known.text, set(known.headers)) == (202, unknown.text, set(unknown.headers))
        assert await logs_in(mailing, "alice@example.com")
    assert "already have" in (await smtp.next("alice@example.com")).subject


async def test_without_mail_a_stranger_cannot_learn_whether_an_email_has_an_account(start_node):
    node = await start_node(OPEN)
    await node.add_person("alice")
    for email in ("alice@example.com", "new@example.com"):
        applied = await node.http.post("/api/signup", json=application("new", email=email, password="another one"))
        assert "--smtp-host" in refused(applied, 503)
        assert not await logs_in(node, email, "another one")


async def test_a_login_link_works_once_and_for_15_minutes(mailing, smtp):
    tokens = []
    for _ in range(2):
        ok(await mailing.http.post("/api/login/link", json={"email": "ALICE@example.com"}), 202)
        tokens.append(token_of((await smtp.next("alice@example.com")).link))
    assert tokens[0].encode() not in b"".join(path.read_bytes() for path in mailing.folder.glob("posthouse.db*"))
    await mailing.restart()
    ok(await mailing.http.post("/api/login/link/claim", json={"token": f" {tokens[0]}\n"}))
    assert ok(await mailing.http.get("/api/me"))["handle"] == "alice"
    refused(await mailing.http.post("/api/login/link/claim", json={"token": tokens[0]}), 410)
    mailing.clock.skip(15 * 60)
    refused(await mailing.http.post("/api/login/link/claim", json={"token": tokens[1]}), 410)


async def test_a_reset_ends_sessions_and_other_links(mailing, smtp):
    thief, tokens = await mailing.sign_in(mailing.alice), []
    for path in ("/api/login/link", "/api/password/reset"):
        await mailing.http.post(path, json={"email": "alice@example.com"})
        tokens.append(token_of((await smtp.next("alice@example.com")).link))
    confirm = "/api/password/reset/confirm"
    assert "8 to" in refused(await mailing.http.post(confirm, json={"token": tokens[1], "password": "short"}), 400)
    ok(await mailing.http.post(confirm, json={"token": tokens[1], "password": "a new password"}))
    ok(await mailing.http.get("/api/me"))
    refused(await thief.get("/api/me"), 401)
    refused(await thief.post("/api/login/link/claim", json={"token": tokens[0]}), 410)
    assert [await logs_in(mailing, "alice@example.com", one) for one in (PASSWORD, "a new password")] == [False, True]


async def test_account_mail_is_throttled_by_recipient_and_kind(start_node, smtp):
    node = await start_node(smtp.settings, Accounts(account_mail_rate=2))
    alice = await node.add_person("alice")
    for path in ["/api/login/link"] * 4 + ["/api/password/reset"]:
        ok(await node.http.post(path, json={"email": alice.email}), 202)
    subjects = [(await smtp.next(alice.email)).subject.split()[0] for _ in range(3)]
    assert subjects == ["Sign", "Sign", "Reset"]


async def test_an_unverified_email_is_no_way_in_until_its_person_verifies_it(mailing, smtp):
    ok(await mailing.operator().post("/people/amend", json={"person": "alice", "verified": False}), 204)
    for path in ("/api/login/link", "/api/password/reset"):
        ok(await mailing.http.post(path, json={"email": "alice@example.com"}), 202)
    browser = await mailing.sign_in(mailing.alice)
    ok(await browser.post("/api/me/verification"), 202)
    mail = await smtp.next("alice@example.com")
    assert mail.subject.startswith("Verify")
    refused(await mailing.http.post("/api/auth/verify", json={"token": token_of(mail.link)}), 403)
    ok(await browser.post("/api/auth/verify", json={"token": token_of(mail.link)}))
    assert ok(await browser.get("/api/me"))["verified"]


async def test_changing_a_password_keeps_only_this_session(node, owner):
    here, there = await node.sign_in(owner), await node.sign_in(owner)
    change = {"currentPassword": PASSWORD, "password": "a new password"}
    refused(await here.put("/api/me/password", json=change | {"currentPassword": ""}), 403)
    refused(await with_key(node, owner).put("/api/me/password", json=change), 403)
    ok(await here.put("/api/me/password", json=change), 204)
    assert [(await one.get("/api/me")).status_code for one in (here, there)] == [200, 401]
    assert await logs_in(node, owner.email, "a new password")


async def test_logging_out_ends_the_credential_itself(node, owner):
    browser, script = await node.sign_in(owner), with_key(node, owner)
    copied = node.client(cookies=dict(browser.cookies))
    ok(await copied.get("/api/me"))
    for client in (browser, browser, script):
        ok(await client.post("/api/logout"), 204)
    assert not browser.cookies
    assert [(await one.get("/api/me")).status_code for one in (copied, script)] == [401, 401]


async def test_a_copied_invitation_admits_one_unverified_person(node, owner):
    browser = await node.sign_in(owner)
    made = ok(await browser.post("/api/invites", json={"email": "Bob@example.com", "role": "viewer"}), 201)
    token = token_of(made["url"])
    shown = ok(await node.http.get(f"/api/invites/{token}"))
    assert (made["mailed"], shown["invitedBy"], shown["workspace"]["role"]) == (False, "alice", "viewer")
    assert "another email" in refused(await node.http.post("/api/signup", json=application("eve", invite=token)), 403)
    refused(await node.http.post("/api/signup", json=application("bob", handle="alice", invite=token)), 409)
    assert ok(await node.http.post("/api/signup", json=application("bob", invite=token)), 202) == {"next": "login"}
    refused(await node.http.get(f"/api/invites/{token}"), 410)
    bob = ok(await browser.get("/api/workspace/members"))["members"][1]
    assert (bob["handle"], bob["role"], bob["verified"]) == ("bob", "viewer", False)


async def test_a_mailed_invitation_proves_the_email_so_the_inviter_never_sees_it(mailing, smtp):
    browser = await mailing.sign_in(mailing.alice)
    made = await browser.post("/api/invites", json={"email": "bob@example.com"})
    token = token_of((await smtp.next("bob@example.com")).link)
    assert ok(made, 201)["mailed"] and token not in made.text + (await browser.get("/api/workspace/invites")).text
    assert ok(await mailing.http.post("/api/signup", json=application("bob", invite=token)), 202) == {"next": "login"}

    copied = ok(await browser.post("/api/invites", json={}), 201)["token"]
    assert ok(await mailing.http.post("/api/signup", json=application("cy", invite=copied)), 202) == {"next": "verify"}
    ok(await mailing.http.post("/api/auth/verify", json={"token": token_of((await smtp.next("cy@example.com")).link)}))
    members = ok(await browser.get("/api/workspace/members"))["members"]
    assert [(one["handle"], one["verified"]) for one in members] == [("alice", True), ("bob", True), ("cy", True)]
    assert ok(await browser.get("/api/workspace/invites")) == {"invites": []}
