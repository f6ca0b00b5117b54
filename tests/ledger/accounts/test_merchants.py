from functools import partial

import jwt
import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from posthouse.actors.identity.signing import KEY_RING, RotateKeys
from tests.support.credits import ALL_SCOPES, Market, ok, refusal
from tests.support.dns import NameServer
from tests.support.node import eventually
from tests.support.receiver import start_receiver
from tests.support.workspaces import add_member


def stored(market):
    return b"".join(path.read_bytes() for path in market.node.folder.glob("posthouse.db*"))


async def test_a_merchant_sells_once_dns_has_its_record(nursery, start_node):
    server = await nursery.start(NameServer().serve)
    market = await Market.open(await start_node(server.settings), 10)
    call = partial(market.call, market.sam.token)
    body = {"name": "Books", "domain": " Bücher.Example. "}
    merchant = ok(await call("/v1/merchants", body, key="once"))
    assert ok(await call("/v1/merchants", body, key="once")) == merchant
    assert (merchant["status"], merchant["domain"]) == ("pending", "xn--bcher-kva.example")
    path, (name, value) = f"/v1/merchants/{merchant['id']}", merchant["verification"].values()
    market.offer_id = ok(await call(f"{path}/offers", {"name": "Book", "priceUc": "1"}))["id"]
    assert refusal(await market.buy(1)) == (404, "NOT_FOUND")
    assert len(ok(await market.get(market.agent.token, "/v1/catalog"))["offers"]) == 1

    assert refusal(await call(f"{path}/verify-domain")) == (409, "DOMAIN_NOT_VERIFIED")
    server.txt[name] = [f'"{value}x"']
    assert refusal(await call(f"{path}/verify-domain")) == (409, "DOMAIN_NOT_VERIFIED")
    server.txt[name].append(f'"{value[:9]}" "{value[9:]}"')
    server.broken = True
    assert refusal(await call(f"{path}/verify-domain")) == (503, "UNAVAILABLE")
    server.broken = False
    assert ok(await call(f"{path}/verify-domain"))["status"] == "active"
    ok(await market.buy(1))
    for domain in ("https://a.example", "a.example:80", "a b.example", "example", "", "a..example", "-a.example"):
        assert "domain" in (await call("/v1/merchants", {"name": "n", "domain": domain})).json()["message"]


async def test_the_catalog_pages_through_what_is_on_sale(market):
    offers = f"{market.path}/offers"
    added = [ok(await market.call(market.key, offers, {"name": "n", "priceUc": "2"}))["id"] for _ in range(3)]
    ok(await market.call(market.key, f"{offers}/{added[0]}", {"active": False}, "PATCH"))
    ok(await market.call(market.key, f"{offers}/{added[1]}", method="DELETE"))
    _, other_key, others = await market.add_merchant(market.alice, "other.example")
    first = ok(await market.get(market.agent.token, "/v1/catalog", limit=2))
    last = ok(await market.get(market.agent.token, "/v1/catalog", cursor=first["nextCursor"]))
    assert [offer["id"] for offer in first["offers"] + last["offers"]] == sorted([market.offer_id, added[2], others])
    assert [offer["id"] for offer in ok(await market.get(other_key, "/v1/merchants/catalog"))["offers"]] == [others]
    assert len(ok(await market.get(market.key, offers))["offers"]) == 3
    statuses = [(await market.get(market.agent.token, f"/v1/offers/{offer}")).status_code for offer in added]
    assert statuses == [404, 404, 200]
    assert refusal(await market.get(None, "/v1/catalog")) == (401, "UNAUTHENTICATED")


async def test_a_key_is_shown_once_scoped_and_revocable(market):
    keys, voucher = f"{market.path}/api-keys", ok(await market.buy(1))
    uses = {
        "catalog": lambda key: market.get(key, "/v1/merchants/catalog"),
        "offers": lambda key: market.call(key, f"{market.path}/offers", {"name": "n", "priceUc": "1"}),
        "redemptions": lambda key: market.call(key, f"/v1/redemptions/{voucher['redemptionId']}/release"),
        "introspect": lambda key: market.call(key, "/v1/vouchers/introspect", {"voucher": voucher["voucher"]}),
    }
    for scope in ALL_SCOPES:
        issue = partial(market.call, market.sam.token, keys, {"scopes": [scope]}, key=scope)
        issued = ok(await issue())
        assert issued["key"].startswith("asm_") and issued["key"].encode() not in stored(market)
        assert ok(await issue()) == issued | {"key": None}
        for needed, use in uses.items():
            response = await use(issued["key"])
            assert response.is_success if needed == scope else refusal(response) == (403, "SCOPE_REQUIRED")
        ok(await market.call(market.sam.token, f"{keys}/{issued['id']}", method="DELETE"))
        assert (await uses[scope](issued["key"])).status_code == 401
    listed = ok(await market.get(market.sam.token, keys))["keys"]
    assert [(key["revokedAt"] is None, "key" in key) for key in listed] == [(True, False)] + [(False, False)] * 4
    assert (await market.call(market.key, keys, {"scopes": ["offers"]})).status_code == 403
    assert (await market.get(market.key, "/v1/balance")).status_code == 403


async def test_someone_elses_merchant_and_redemption_look_missing(market):
    voucher = ok(await market.buy(1))
    other_id, other_key, _ = await market.add_merchant(market.alice, "other.example")
    for token in (other_key, market.alice.token):
        for response in (
            await market.get(token, market.path),
            await market.get(token, f"{market.path}/statement"),
            await market.call(token, f"/v1/merchants/{other_id}/offers/{market.offer_id}", method="DELETE"),
            await market.get(token, f"/v1/redemptions/{voucher['redemptionId']}"),
            await market.call(token, f"/v1/redemptions/{voucher['redemptionId']}/capture"),
        ):
            assert refusal(response) == (404, "NOT_FOUND")
        assert ok(await market.call(token, "/v1/vouchers/introspect", voucher)) == {"active": False, "redemption": None}
    assert (await market.call(market.agent.token, f"/v1/redemptions/{voucher['redemptionId']}/release")).is_error


async def test_a_voucher_checks_offline_and_outlives_a_rotation(market):
    issued = ok(await market.buy(25))
    await market.node.system.ask(KEY_RING, RotateKeys())
    configuration = ok(await market.get(None, "/.well-known/acs-configuration"))
    keys, voucher = jwt.PyJWKSet.from_dict(ok(await market.get(None, configuration["jwksUri"]))), issued["voucher"]
    key = keys[jwt.get_unverified_header(voucher)["kid"]]
    claims = jwt.decode(voucher, key, ["ES256"], audience=market.merchant_id, issuer=configuration["issuer"])
    assert [claims[name] for name in ("sub", "jti", "offerId", "amountUc")] == [
        market.agent.id, issued["redemptionId"], market.offer_id, "25",
    ]  # fmt: skip
    assert voucher.encode() not in stored(market)

    async def active(text):
        return ok(await market.call(market.key, configuration["introspectionEndpoint"], {"voucher": text}))["active"]

    assert await active(f" {voucher}\n")
    for forged in ("", "é.é.é", voucher[:-8] + "A" * 8, jwt.encode(claims, None, "none", {"kid": key.key_id})):
        assert not await active(forged)
    ok(await market.redeem("capture", issued["redemptionId"]))
    assert not await active(voucher)


async def test_merchant_check(market):
    def check(**identity):
        identity = {"issuer": market.node.url, "subject": market.agent.id} | identity
        body = {"offerId": market.offer_id, "agentIdentity": identity}
        return market.call(market.key, "/v1/access/merchant-check", body)

    assert ok(await check()).items() >= {"allowed": True, "paymentRequired": True, "priceUc": "1"}.items()
    assert refusal(await check(subject="nobody")) == refusal(await check(issuer="https://other.example"))
    assert refusal(await check(subject="nobody")) == (404, "NOT_FOUND")
    ok(await market.freeze(True))
    assert refusal(await check()) == (403, "CAP_EXCEEDED")


async def test_a_settlement_is_recorded_once_and_bounds_refunds(market):
    hold_id = await market.hold(100)
    ok(await market.redeem("capture", hold_id))
    assert (await market.settle(1, "paid", "bank-0")).status_code == 402
    assert (await market.settle(1, "granted", "=cmd()")).status_code == 400
    for _ in range(2):
        assert ok(await market.settle(70, "granted", "bank-1"))["payable"]["totalUc"] == "30"
    assert refusal(await market.redeem("refund", hold_id)) == (402, "INSUFFICIENT_FUNDS")
    ok(await market.redeem("refund", hold_id, 30))
    entries = ok(await market.get(market.key, f"{market.path}/statement"))["entries"]
    assert [(entry["type"], entry["amountUc"], entry["reference"]) for entry in entries] == [
        ("refund", "30", hold_id), ("settlement", "70", "bank-1"), ("capture", "100", hold_id),
    ]  # fmt: skip
    assert await market.problems() == {}


async def test_a_suspended_merchant_can_only_give_back(market):
    suspension, hold_id = f"/merchants/{market.merchant_id}/suspension", await market.hold(1)
    ok(await market.operator.post(suspension, json={"suspended": True}))
    assert refusal(await market.buy(1)) == (404, "NOT_FOUND")
    assert refusal(await market.redeem("capture", hold_id)) == (403, "NOT_ALLOWED")
    ok(await market.redeem("release", hold_id))
    ok(await market.operator.post(suspension, json={"suspended": False}))
    ok(await market.buy(1))


async def test_an_owner_hands_a_merchant_to_a_colleague(market):
    bob, browser = await add_member(market.node, market.sam, "bob"), await market.node.sign_in(market.sam)
    assert (await market.call(market.sam.token, f"{market.path}/owner", {"handle": "bob"})).status_code == 403
    assert (await browser.post(f"{market.path}/owner", json={"handle": "alice"})).status_code == 404
    ok(await browser.post(f"{market.path}/owner", json={"handle": "@Bob"}))
    assert (await browser.get(market.path)).status_code == 404
    assert [found["id"] for found in ok(await market.get(bob.token, "/v1/merchants"))["merchants"]] == [
        market.merchant_id
    ]


@pytest.fixture
async def hooked(nursery, start_node):
    receiver = await start_receiver(nursery)
    market = await Market.open(await start_node(receiver.settings), 100, "127.0.0.1")
    market.receiver, market.webhook = receiver, f"{market.path}/webhook"
    market.put = lambda url, key=None: market.call(market.sam.token, market.webhook, {"url": url}, "PUT", key)
    market.secret = ok(await market.put(receiver.url, "first"))["secret"]
    return market


async def test_the_webhook_hears_every_settlement_signed_with_receipts(hooked):
    assert ok(await hooked.put(hooked.receiver.url, "first"))["secret"] is None
    assert hooked.secret.encode() not in stored(hooked)
    hooked.receiver.answer(500)
    captured = await hooked.hold(10)
    ok(await hooked.redeem("capture", captured, 4))

    async def receipts():
        events = ok(await hooked.get(hooked.sam.token, f"{hooked.webhook}/events"))["events"]
        return [attempt["status"] for attempt in events[-1]["attempts"]]

    await eventually(receipts)
    hooked.node.clock.skip(10)
    ok(await hooked.redeem("refund", captured))
    ok(await hooked.redeem("release", await hooked.hold(10)))
    requests = await hooked.receiver.wait(4)
    events = [Webhook(hooked.secret).verify(request.body, request.headers) for request in requests]
    assert [event["eventId"] for event in events] == [request.headers["webhook-id"] for request in requests]
    assert events[0] == events[1] and events[0]["data"]["capturedUc"] == "4"
    assert [event["type"] for event in events[1:]] == [
        f"redemption.{end}" for end in ("captured", "refunded", "released")
    ]
    assert await receipts() == [500, 200]
    await hooked.hold(10)
    hooked.node.clock.skip(901)
    assert (await hooked.receiver.wait(5))[-1].json["type"] == "redemption.expired"


async def test_both_secrets_sign_during_a_rotations_overlap(hooked):
    new = ok(await hooked.call(hooked.sam.token, f"{hooked.webhook}/rotate", {"overlapSeconds": 100}))["secret"]
    ok(await hooked.redeem("release", await hooked.hold(1)))
    (during,) = await hooked.receiver.wait(1)
    hooked.node.clock.skip(101)
    ok(await hooked.redeem("release", await hooked.hold(1)))
    after = (await hooked.receiver.wait(2))[-1]
    for secret, request in ((hooked.secret, during), (new, during), (new, after)):
        Webhook(secret).verify(request.body, request.headers)
    with pytest.raises(WebhookVerificationError):
        Webhook(hooked.secret).verify(after.body, after.headers)
    ok(await hooked.call(hooked.sam.token, hooked.webhook, method="DELETE"))
    ok(await hooked.redeem("release", await hooked.hold(1)))
    assert not ok(await hooked.get(hooked.sam.token, hooked.webhook))["enabled"]
    assert len(ok(await hooked.get(hooked.sam.token, f"{hooked.webhook}/events"))["events"]) == 2


async def test_a_webhook_must_be_on_the_verified_domain(market):
    """Saving a URL dials nothing, and nothing is bought here."""
    hosts = {"shop.example": 200, "API.Shop.example": 200, "myshop.example": 400, "shop.example.test": 400}
    for host, status in hosts.items():
        saved = await market.call(market.sam.token, f"{market.path}/webhook", {"url": f"https://{host}/x"}, "PUT")
        assert saved.status_code == status
    pending = ok(await market.call(market.sam.token, "/v1/merchants", {"name": "n", "domain": "new.example"}))["id"]
    saved = await market.call(
        market.sam.token, f"/v1/merchants/{pending}/webhook", {"url": "https://new.example"}, "PUT"
    )
    assert refusal(saved) == (409, "DOMAIN_NOT_VERIFIED")
