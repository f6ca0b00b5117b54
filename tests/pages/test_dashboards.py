"""Agents, Directory, Credits, Merchant, the API reference and Node. Each test has a person of its own on one node."""

import io
import re
import secrets
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
from PIL import Image
from playwright.sync_api import expect

from posthouse.actors.tasks.task import Task
from posthouse.wire.a2a.cards import Card, Skill
from tests.support.browser import NARROW
from tests.support.link import FakeLink
from tests.support.node import bearer
from tests.support.oauth import ask_to_pair, verdict
from tests.support.processes import wait_until
from tests.support.receiver import LOOPBACK, start_receiver
from tests.support.services import MAIL_KEY, AgentMail
from tests.support.stage import staged
from tests.support.stripe import WEBHOOK, FakeStripe

HOSTILE = "<img src=x onerror=alert(1)>"
# The text of each operation's page. Visiting them one by one would take a minute.
DRAW_OPERATIONS = """async (described) => {
  const base = document.querySelector("script[type=module]").src;
  const { operationPage } = await import(new URL("pages/reference/operation.js", base));
  const text = (operation) => operationPage(operation, described).map((part) => part.textContent).join();
  return Object.entries(described.paths).flatMap(([route, methods]) =>
    Object.entries(methods).map(([method, operation]) => text({ ...operation, route, method })));
}"""


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    outside = {}

    async def start_providers(nursery):
        outside["stripe"] = await FakeStripe().start(nursery)
        outside["link"] = await FakeLink(outside["stripe"]).start(nursery)
        outside["mail"] = AgentMail(nursery)
        return [outside["stripe"].settings, outside["link"].settings, outside["mail"].settings()]

    with staged(tmp_path_factory.mktemp("node"), LOOPBACK, outside=start_providers) as stage:
        vars(stage).update(outside)
        stage.stripe.webhook_url = stage.url + WEBHOOK
        stage.operator = stage.add_person("operator")
        yield stage


def write(stage, who, path, body=None, method="POST"):
    return stage.call(who, method, path, body or {}, **{"Idempotency-Key": secrets.token_hex(8)})


def open_shop(stage, owner, name="Words", price_uc=2_500_000):
    """Returns the ids of a verified merchant and its offer."""
    merchant_id = write(stage, owner, "/v1/merchants", {"name": name, "domain": f"{owner.handle}.example"})["id"]
    stage.operate(f"/merchants/{merchant_id}/verify", None)
    offer = write(stage, owner, f"/v1/merchants/{merchant_id}/offers", {"name": "Count", "priceUc": str(price_uc)})
    return merchant_id, offer["id"]


def buy(stage, buyer, offer_id):
    return write(stage, buyer, "/v1/vouchers", {"offerId": offer_id, "maxAmountUc": "1000000000"})["redemptionId"]


async def hang_up(agent):
    agent.tunnel.stop()


def go_to(tab, name):
    link = tab.page.get_by_role("navigation", name="Sections").get_by_role("link", name=name, exact=True)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")


def upload(tab, content):
    tab.page.get_by_label("Picture").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": content})
    tab.press("Upload")


def row(tab, text):
    return tab.page.get_by_role("row").filter(has_text=text)


def status_with(stage, token, path="/v1/me"):
    return stage.run(stage.node.http.get, path, headers=bearer(token)).status_code


def test_a_hosted_agent_is_made_woken_and_deleted(stage, person, tab):
    receiver = stage.run(start_receiver, stage.node.nursery)
    page = tab.visit(stage, "/app/agents")
    tab.sees("No agents yet")
    tab.expect_refusals(400, 409)
    tab.press("New agent")
    tab.fill({"Handle": "operator", "Name": HOSTILE})
    page.get_by_label("Hosted inbox").check()
    tab.press("Create agent")
    assert "taken" in tab.error_at("Handle")
    expect(page.get_by_label("Name", exact=True)).to_have_value(HOSTILE)
    tab.fill({"Handle": " Northwind "})
    tab.press("Create agent")
    token = tab.secret()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)
    tab.sees("posthouse inbox --wait")
    assert status_with(stage, token, "/a/northwind/owner/inbox") == 200

    go_to(tab, "Wake")
    tab.press("Add a wake")
    tab.fill({"URL": receiver.url, "Header": "X-Key: open sesame", "Body template": '{"text": "{{nonsense}}"}'})
    tab.press("Save")
    assert "unknown placeholder" in tab.error_at("Body template")
    tab.fill({"Body template": '{"text": "for {{address}}"}'})
    tab.press("Save")
    first_secret = tab.secret()
    tab.press("Rotate secret")
    tab.press("Rotate")
    assert tab.secret() != first_secret
    tab.press("Send a test")
    tab.sees("Delivered")
    (wake,) = receiver.requests
    assert (wake.headers["X-Key"], wake.json) == ("open sesame", {"text": "for northwind"})
    tab.check_accessibility()

    go_to(tab, "Tokens")
    tab.press("Revoke")
    tab.press("Revoke")
    tab.sees("No tokens yet")
    assert status_with(stage, token) == 401

    go_to(tab, "Settings")
    Image.new("RGB", (40, 40), "teal").save(picture := io.BytesIO(), "PNG")
    upload(tab, b"no picture")
    assert "PNG" in tab.error_at("Picture")
    upload(tab, picture.getvalue())
    expect(page.locator("main .avatar img").first).to_have_js_property("naturalWidth", 40)
    go_to(tab, "Settings")
    tab.press("Delete agent")
    tab.fill({"Type its handle": "@northwind"})
    tab.press("Delete")
    tab.sees("No agents yet")


def test_an_agent_is_tried_and_its_card_is_checked(stage, person, tab):
    card = Card("Poet", "Writes.", "1", skills=[Skill("verse", HOSTILE, "")])
    poet = stage.add_puppet(person, "poet", card)
    page = tab.visit(stage, "/app/agents/@Poet")
    tab.fill({"Message": "A couplet"})
    tab.press("Send")
    turn = stage.run(poet.puppet.next)
    stage.run(turn.chunk, "Roses are red, ")
    tab.sees("Roses are red,")
    stage.run(turn.chunk, HOSTILE)
    stage.produce(turn, "metre", {"data": {"feet": 4}})
    stage.run(turn.finish)
    tab.sees('"feet": 4')
    expect(page.get_by_text(f"Roses are red, {HOSTILE}", exact=True).first).to_be_visible()
    expect(row(tab, "A couplet")).to_contain_text("Completed")
    tab.check_accessibility()

    stage.run(hang_up, poet)
    tab.sees("Offline")
    go_to(tab, "Card")
    (finding, *_) = stage.call(person, "GET", "/api/public/addresses/poet")["findings"]
    tab.sees(finding["message"])
    expect(page.get_by_role("heading", name=HOSTILE)).to_be_visible()


def test_a_price_needs_a_merchant_and_is_paid_from_the_trial_box(stage, person, tab):
    sage = stage.add_puppet(person, "sage")
    page = tab.visit(stage, "/app/agents/sage/price")
    tab.sees("Set one up")
    open_shop(stage, person)
    stage.operate("/credits/grant", {"handle": person.handle, "amountUc": "10000000"})
    tab.fill({"Credits for each task": "0"})
    tab.press("Save price")
    assert "more than 0" in tab.error_at("Credits for each task")
    tab.fill({"Credits for each task": "1.5", "Hours to finish": "0.5"})
    tab.press("Save price")
    tab.sees("Each task costs up to 1.5 credits")
    assert stage.call(person, "GET", "/api/addresses/sage/price")["offer"]["deadlineS"] == 1800

    go_to(tab, "Overview")
    tab.fill({"Message": "Why?"})
    tab.press("Send for 1.5 credits ($0.015)")
    stage.run(stage.run(sage.puppet.next).finish, text="Because.")
    expect(row(tab, "Because.")).to_contain_text("1.5 credits")
    go_to(tab, "Price")
    tab.press("Make it free")
    tab.press("Make it free")
    expect(page.get_by_text("@sage is free to call")).to_be_visible()


def test_a_peer_is_let_in_and_revoked(stage, person, tab):
    stage.add_agent(person, "host")
    page = tab.visit(stage, "/app/agents/host/peers")
    asked = stage.run(ask_to_pair, stage.node, "host", client_name=HOSTILE).json()
    row(tab, asked["user_code"]).get_by_role("link", name="Review").click()
    tab.press("Approve")
    tab.sees("Approved")
    token = stage.run(verdict, stage.node, "host", asked).json()["access_token"]
    tab.visit(stage, "/app/agents/host/peers")
    assert status_with(stage, token, "/a/host/tasks?A2A-Version=1.0") == 200
    row(tab, HOSTILE).get_by_role("button", name="Revoke").click()
    tab.press("Revoke")
    expect(page.get_by_text("No peers yet")).to_be_visible()
    assert status_with(stage, token, "/a/host/tasks?A2A-Version=1.0") == 401


def test_the_directory_leads_to_a_connection_and_leaves_out_private_agents(stage, person, tab, open_tab):
    stranger = stage.add_person("stranger")
    stage.add_agent(stranger, "glossary", description=f"Translates {HOSTILE}")
    stage.add_agent(stranger, "dictionary", description="Translates too")
    theirs = open_tab().sign_in(stage, "stranger")
    theirs.visit(stage, "/app/agents/dictionary/access").get_by_label(re.compile("^Workspace")).check()
    theirs.press("Save")
    theirs.sees("Saved")

    page = tab.visit(stage, "/app/directory")
    page.set_viewport_size(NARROW)
    page.get_by_role("searchbox").fill("TRANSLATES")
    expect(page.locator("a.card")).to_have_text([re.compile(f"@glossary.*{re.escape(HOSTILE)}")])
    tab.check_accessibility()
    page.locator("a.card").click()
    tab.fill({"Note": "May we?"})
    tab.press("Send request")
    tab.sees("waiting for an answer")
    (request,) = stage.call(stranger, "GET", "/api/connections")["incoming"]
    stage.call(stranger, "PUT", f"/api/connections/{request['id']}", {"status": "accepted"})
    page.reload()
    tab.fill({"Message": "Bonjour"})
    tab.press("Send")
    tab.sees("It waits in the mailbox")


def test_caps_are_typed_in_credits_and_spending_shows_against_them(stage, person, tab):
    buyer = stage.add_agent(person, "spender")
    stage.operate("/credits/grant", {"handle": "spender", "amountUc": "1500000000"})
    seller = stage.add_person("grocer")
    merchant_id, offer_id = open_shop(stage, seller, HOSTILE)
    write(stage, seller, f"/v1/redemptions/{buy(stage, buyer, offer_id)}/capture")
    buy(stage, buyer, offer_id)

    page = tab.visit(stage, "/app/credits")
    expect(row(tab, "@spender")).to_contain_text("1,495 credits $14.95")
    row(tab, "@spender").get_by_role("link").click()
    go_to(tab, "Caps")
    tab.fill({"Daily cap": "ten", "Monthly cap": "1,000.5"})
    tab.press("Save caps")
    assert "a number like" in tab.error_at("Daily cap")
    tab.fill({"Daily cap": "10"})
    page.get_by_label("Pay only merchants that I list").check()
    page.get_by_label(HOSTILE).check()
    tab.press("Save caps")
    tab.sees("Saved")
    caps = stage.call(buyer, "GET", "/v1/balance")["caps"]
    assert (caps["dailyUc"], caps["monthlyUc"], caps["merchantAllowlist"]) == ("10000000", "1000500000", [merchant_id])

    go_to(tab, "Overview")
    expect(page.get_by_role("meter", name="Daily cap")).to_have_attribute("aria-valuetext", "5 of 10 credits")
    expect(page.get_by_role("img", name=re.compile(r"^Credits spent by day.*: 2\.5$"))).to_be_visible()
    expect(row(tab, "Count")).to_contain_text("2.5 credits $0.025")
    tab.check_accessibility()
    buy(stage, buyer, offer_id)
    expect(page.get_by_role("meter", name="Daily cap")).to_have_attribute("aria-valuetext", "7.5 of 10 credits")
    write(stage, person, f"/v1/owner/agents/{buyer.id}/freeze", {"frozen": True})
    tab.press("Unfreeze")
    tab.sees("@spender can spend again")
    go_to(tab, "History")
    tab.sees(f"Paid · {HOSTILE}")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 6
    go_to(tab, "Policy changes")
    expect(row(tab, "Daily cap: 10 credits ($0.10)")).to_contain_text("You")


def test_credit_is_bought_for_an_agent_and_for_its_request(stage, person, tab):
    agent = stage.add_agent(person, "hungry")
    page = tab.visit(stage, "/app/credits/hungry")
    tab.press("Top up")
    tab.fill({"US dollars": "0.49"})
    tab.press("Continue to payment")
    assert "from $0.50" in tab.error_at("US dollars")
    tab.fill({"US dollars": "$1,019.99"})
    tab.sees("$1,019.99 buys 101,999 credits")
    tab.check_accessibility()
    tab.expect_refusals(404)  # The stand-in has no icon.
    tab.press("Continue to payment")
    page.wait_for_url("**/pay/*")
    tab.press("Pay")
    tab.sees("Paid. 101,999 credits ($1,019.99) added")
    expect(row(tab, "@hungry")).to_contain_text("101,999 credits")

    write(stage, agent, "/v1/payments/topups", {"amountCents": 500, "reason": HOSTILE})
    row(tab, HOSTILE).get_by_role("button", name="Pay $5.00").click()
    page.wait_for_url("**/pay/*")
    checkout_url = page.url
    tab.follow("Back")
    tab.sees("nothing was charged")
    stage.run(stage.stripe.pay, checkout_url)
    expect(page.get_by_text("Top-ups to pay")).to_have_count(0)
    expect(row(tab, "@hungry")).to_contain_text("102,499 credits")

    write(stage, agent, "/v1/payments/topups", {"amountCents": 500})
    tab.press("Withdraw")
    page.get_by_role("dialog").get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Top-ups to pay")).to_have_count(0)


def test_link_is_connected_and_disconnected(stage, person, tab):
    def consent(route):
        callback, query = stage.link.consent(route.request.url)
        route.fulfill(status=303, headers={"Location": f"{callback}?{urlencode(query)}"})

    page = tab.visit(stage, "/app/credits")
    page.route(re.compile(re.escape(f"{stage.link.url}/auth?")), consent)
    tab.press("Connect Link")
    tab.press("Disconnect")
    assert stage.link.refresh_tokens
    tab.press("Disconnect")
    expect(page.get_by_role("button", name="Connect Link")).to_be_visible()
    assert not stage.link.refresh_tokens


def test_a_connector_is_set_tried_and_removed(stage, person, tab):
    stage.operate("/credits/grant", {"handle": person.handle, "amountUc": "100000000"})
    page = tab.visit(stage, "/app/credits")
    tab.expect_refusals(400)
    tab.press("Connect AgentMail")
    tab.fill({"API key": "am_wrong"})
    tab.press("Connect")
    assert "AgentMail" in tab.error_at("API key")
    tab.fill({"API key": f" {MAIL_KEY} "})
    tab.press("Connect")
    tab.sees("Replace key")
    page.get_by_role("listitem").filter(has_text="AgentMail").locator("summary").click()
    row(tab, "create_inbox").get_by_role("button", name="Run").click()
    page.get_by_label("Username").fill("postie")
    page.get_by_role("button", name="Run for").click()
    tab.sees("postie@agentmail.to")
    tab.press("Close")
    row(tab, "send_message").get_by_role("button", name="Run").click()
    tab.fill({"Inbox id": "postie@agentmail.to", "To": "a@example.com, b@example.com", "Subject": "Hi"})
    tab.fill({"Text (optional)": "Hello"})
    page.get_by_role("button", name="Run for").click()
    expect(page.locator("dialog pre")).to_be_visible()
    assert "['a@example.com', 'b@example.com']" in str(stage.mail.sent)
    tab.press("Close")
    tab.press("Remove")
    tab.press("Remove")
    expect(page.get_by_role("button", name="Connect AgentMail")).to_be_visible()


def test_a_merchant_registers_sells_and_refunds(stage, person, tab):
    receiver = stage.run(start_receiver, stage.node.nursery)
    page = tab.visit(stage, "/app/merchant")
    tab.expect_refusals(400)
    tab.press("New merchant")
    tab.fill({"Name": HOSTILE, "Domain": "https://127.0.0.1/"})
    tab.press("Register")
    assert "no scheme" in tab.error_at("Domain")
    tab.fill({"Domain": "127.0.0.1"})
    tab.press("Register")
    tab.sees("Verify your domain")
    tab.check_accessibility()
    (merchant,) = stage.call(person, "GET", "/v1/merchants")["merchants"]
    tab.sees(merchant["verification"]["value"])
    stage.operate(f"/merchants/{merchant['id']}/verify", None)
    tab.press("Check now")
    expect(page.get_by_text("Verify your domain")).to_have_count(0)

    go_to(tab, "Offers")
    tab.press("New offer")
    tab.fill({"Name": "Proofreading", "Price in credits": "12"})
    tab.press("Publish")
    expect(row(tab, "Proofreading")).to_contain_text("On sale")
    tab.press("Edit")
    tab.fill({"Price in credits": "12.5"})
    tab.press("Save")
    expect(row(tab, "Proofreading")).to_contain_text("12.5 credits $0.125")
    go_to(tab, "Keys")
    tab.press("New key")
    tab.press("Create key")
    key = SimpleNamespace(token=tab.secret())
    go_to(tab, "Webhook")
    tab.press("Add a webhook")
    tab.fill({"URL": receiver.url})
    tab.press("Save")
    assert tab.secret().startswith("whsec_")

    customer = stage.add_person("customer")
    stage.operate("/credits/grant", {"handle": "customer", "amountUc": "20000000"})
    (offer,) = stage.call(customer, "GET", f"/v1/catalog?merchantId={merchant['id']}")["offers"]
    write(stage, key, f"/v1/redemptions/{buy(stage, customer, offer['id'])}/capture")
    stage.run(receiver.wait, 1)
    tab.press("Refresh")
    row(tab, "redemption.captured").get_by_role("button", name="Details").click()
    tab.sees("Payload")
    tab.press("Close")

    go_to(tab, "Overview")
    tab.press("Refund")
    tab.fill({"Credits": "13"})
    tab.press("Refund")
    assert "The most is 12.5 credits" in tab.error_at("Credits")
    tab.fill({"Credits": "2.5"})
    tab.press("Refund")
    tab.sees("Partly refunded")
    expect(page.locator(".stat").filter(has_text="Payable")).to_contain_text("10credits · $0.10")
    assert stage.call(customer, "GET", "/v1/balance")["availableUc"] == "10000000"


def test_the_reference_draws_every_operation(stage, person, tab):
    page = tab.visit(stage, "/app/reference")
    links = page.locator("a.item").evaluate_all("links => links.map((link) => link.pathname)")
    page.get_by_role("searchbox").fill("post OFFERS publishes")
    expect(page.locator("a.item").first).to_contain_text("POST")
    tab.follow("Publishes an offer")
    tab.sees('"priceUc":"…"')
    tab.sees("Idempotency-Key: $(uuidgen)")
    tab.check_accessibility()

    document = stage.call(person, "GET", "/openapi.json")
    routes = [path for path, methods in document["paths"].items() for _ in methods]
    assert len(links) == len([path for path in routes if path != "/" and not path.startswith("/app")])
    drawn = page.evaluate(DRAW_OPERATIONS, document)
    assert [text for text in drawn if re.search(r"undefined|\[object|NaN", text)] == []


@pytest.mark.faults
def test_only_the_operator_retries_a_message_and_pauses_deliveries(stage, person, tab, open_tab, monkeypatch):
    tab.expect_refusals(403)
    tab.visit(stage, "/app/node")
    tab.sees("You do not have access")

    stage.add_agent(person, "tardy", queueDeadlineSeconds=60)
    task_id = stage.send(person, "tardy", "Hello")
    with monkeypatch.context() as patched:
        patched.setattr(Task, "end", lambda *arguments: 1 / 0)
        stage.node.clock.skip(61)
        wait_until(lambda: stage.run(stage.node.operator().get, "/set-aside").json())
    operator = open_tab().sign_in(stage, "operator")
    operator.visit(stage, "/app/node")
    expect(row(operator, "directory")).to_be_visible()
    operator.check_accessibility()
    row(operator, "ZeroDivisionError").get_by_role("button", name="Retry").click()
    operator.sees("Nothing is set aside")
    wait_until(lambda: stage.call(person, "GET", f"/api/tasks/{task_id}")["state"] == "TASK_STATE_FAILED")
    operator.press("Pause deliveries")
    operator.press("Pause")
    operator.sees("Deliveries are paused")
    operator.press("Resume deliveries")
    expect(operator.page.get_by_text("Deliveries are paused")).to_have_count(0)
