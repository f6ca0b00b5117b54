"""What the tests of the pages for agents, money and the node share."""

import secrets
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.support.link import FakeLink
from tests.support.node import bearer
from tests.support.receiver import LOOPBACK
from tests.support.services import AgentMail
from tests.support.stage import staged
from tests.support.stripe import WEBHOOK, FakeStripe

HOSTILE = "<img src=x onerror=alert(1)>"


@contextmanager
def staged_with_providers(folder):
    outside = {}

    async def start_providers(nursery):
        outside["stripe"] = await FakeStripe().start(nursery)
        outside["link"] = await FakeLink(outside["stripe"]).start(nursery)
        outside["mail"] = AgentMail(nursery)
        return [outside["stripe"].settings, outside["link"].settings, outside["mail"].settings()]

    with staged(folder, LOOPBACK, outside=start_providers) as stage:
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
