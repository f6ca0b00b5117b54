"""The installed command, a real node and the example merchant, each in its own process."""

import json
import secrets
import sys
from functools import partial

import apsw
import httpx

from tests.support.credits import ok
from tests.support.node import bearer
from tests.support.processes import ROOT, free_port


def test_an_agent_buys_from_the_example_merchant_and_the_operator_settles(processes):
    node, port = processes.node("--allow-private", "127.0.0.0/8"), free_port()
    shop_url, token = f"http://127.0.0.1:{port}", node.add_agent("buyer")

    def call(credential, path, body, method="POST"):
        headers = bearer(credential) | {"Idempotency-Key": secrets.token_hex(8)}
        return ok(httpx.request(method, node.url + path, json=body, headers=headers, trust_env=False))

    as_owner = partial(call, node.key)
    merchant_id = as_owner("/v1/merchants", {"name": "Words\x1b[2J", "domain": "127.0.0.1"})["id"]
    verified = node.operate("merchant", "verify", merchant_id).stdout
    assert "active" in verified and "\x1b" not in verified
    path = f"/v1/merchants/{merchant_id}"
    env = {
        "NODE_URL": node.url,
        "MERCHANT_ID": merchant_id,
        "MERCHANT_KEY": as_owner(f"{path}/api-keys", {"scopes": ["redemptions"]})["key"],
        "OFFER_ID": as_owner(f"{path}/offers", {"name": "Count", "priceUc": "500000"})["id"],
        "WEBHOOK_SECRET": as_owner(f"{path}/webhook", {"url": f"{shop_url}/webhook"}, "PUT")["secret"],
        "no_proxy": "127.0.0.1",
    }
    shop = processes.start(sys.executable, ROOT / "examples/merchant.py", port, env=env)
    for _ in range(2):
        assert "2.5 granted" in node.operate("credits", "grant", " @Buyer", "2.5", "--key", "once").stdout
    assert "six decimals" in node.operate("credits", "grant", "buyer", "0.0000001", expect=2).stderr
    shop.wait_for_port(port)

    issued = call(token, "/v1/vouchers", {"offerId": env["OFFER_ID"], "maxAmountUc": "500000"})
    count = partial(httpx.post, f"{shop_url}/count", content="one two three", trust_env=False)
    assert count(headers={"Voucher": issued["voucher"][:-8] + "A" * 8}).status_code == 402
    assert ok(count(headers={"Voucher": issued["voucher"]})) == {"words": 3, "paidUc": "500000"}
    assert "already captured" in count(headers={"Voucher": issued["voucher"]}).json()["error"]
    shop.wait_for(f"redemption.captured {issued['redemptionId']} 500000")

    assert "2 credits" in processes.run("balance", "--server", node.url, "--token", token).stdout
    owned = processes.run("balance", "@buyer", "--json", "--server", node.url, "--token", node.key).stdout
    assert json.loads(owned)["spentThisMonthUc"] == "500000"
    settled = node.operate("merchant", "settle", merchant_id, "0.2", "--credit", "granted", "--reference", "bank-1")
    assert "0.3" in settled.stdout
    assert "ok     balances" in node.operate("verify").stdout

    node.process.kill()
    connection = apsw.Connection(str(node.data / "posthouse.db"))
    connection.execute("UPDATE balances SET paid_uc = 1")
    connection.close()
    assert "FAILED balances" in node.operate("verify", expect=1).stdout
