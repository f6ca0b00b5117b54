"""A shop that sells word counts for vouchers, using nothing of Posthouse's.

    NODE_URL=… MERCHANT_ID=… MERCHANT_KEY=… OFFER_ID=… WEBHOOK_SECRET=… python examples/merchant.py PORT

POST /count takes a text, with a voucher in the `Voucher` header. POST /webhook takes the node's events.
"""

import json
import os
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
from standardwebhooks import Webhook, WebhookVerificationError

MAX_BODY_BYTES = 1_000_000

node = httpx.Client(
    base_url=os.environ["NODE_URL"],
    headers={"Authorization": f"Bearer {os.environ['MERCHANT_KEY']}"},
)
configuration = node.get("/.well-known/acs-configuration").raise_for_status().json()
keys = jwt.PyJWKClient(configuration["jwksUri"])  # Fetches again when it meets a new key.
webhook = Webhook(os.environ["WEBHOOK_SECRET"])
seen_events: set[str] = set()  # A real shop keeps these in its database.


def sell(voucher: str, text: bytes) -> tuple[int, object]:
    try:
        key = keys.get_signing_key_from_jwt(voucher)
        claims = jwt.decode(voucher, key, ["ES256"], audience=os.environ["MERCHANT_ID"], issuer=configuration["issuer"])
    except jwt.PyJWTError as error:
        return 402, {"error": f"this needs a valid voucher: {error}"}
    if claims["offerId"] != os.environ["OFFER_ID"]:
        return 402, {"error": "this voucher is for another offer"}

    # A signature cannot say that a voucher is unspent; only the capture can. The key belongs to this sale and not to
    # the voucher, or a second sale would get the first one's reply.
    words = len(text.split())
    settled = settle(claims["jti"], "capture" if words else "release", str(uuid.uuid4()))
    if settled.is_error:
        return 402, {"error": settled.json()["message"]}
    return 200, {"words": words, "paidUc": settled.json()["capturedUc"]}


def settle(redemption_id: str, action: str, key: str, retries: int = 3) -> httpx.Response:
    """With no answer, or a 5xx, the outcome is unknown. The same key makes it safe to ask again."""
    try:
        response = node.post(f"/v1/redemptions/{redemption_id}/{action}", json={}, headers={"Idempotency-Key": key})
        return response.raise_for_status() if response.is_server_error else response
    except httpx.HTTPError:
        if not retries:
            raise
        return settle(redemption_id, action, key, retries - 1)


def hear(body: bytes, headers: dict[str, str]) -> tuple[int, object]:
    try:
        event = webhook.verify(body, headers)
    except (WebhookVerificationError, ValueError):
        return 401, {"error": "bad signature"}
    if event["eventId"] not in seen_events:
        seen_events.add(event["eventId"])
        print(event["type"], event["data"]["id"], event["data"]["capturedUc"], flush=True)
    return 200, {}


class Shop(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            self.send_error(413)
            return
        body = self.rfile.read(int(length))
        if self.path == "/count":
            status, reply = sell(self.headers.get("Voucher", ""), body)
        elif self.path == "/webhook":
            status, reply = hear(body, dict(self.headers))
        else:
            status, reply = 404, {"error": "no such path"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Shop).serve_forever()
