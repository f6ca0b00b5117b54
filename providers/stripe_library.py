"""Stripe's own library, on the node's HTTP client. Imported only when payments are on."""

import logging
from collections.abc import Mapping

import stripe

from posthouse.providers.outbound import Outbound, Unreachable
from posthouse.wire.errors import Invalid, Unavailable
from posthouse.wire.ledger.payments import PaymentRefused

stripe.enable_telemetry = False
# At INFO it logs every request, and at DEBUG their bodies.
logging.getLogger("stripe").setLevel(logging.WARNING)


class _Transport(stripe.HTTPClient):
    name = "httpx"

    def __init__(self, outbound: Outbound) -> None:
        super().__init__()
        self._outbound = outbound

    async def request_async(
        self, method: str, url: str, headers: Mapping[str, str], post_data: str | None = None
    ) -> tuple[bytes, int, Mapping[str, str]]:
        try:
            fetched = await self._outbound.request(method, url, headers=headers, body=(post_data or "").encode())
        except Unreachable as error:
            raise Unavailable(f"Stripe could not be reached: {error}") from None
        return fetched.body, fetched.status, fetched.headers


class Library:
    def __init__(self, key: str, url: str, outbound: Outbound) -> None:
        # No retries here: the reconciler's are durable.
        self._client = stripe.StripeClient(
            key, base_addresses={"api": url.rstrip("/")}, http_client=_Transport(outbound), max_network_retries=0
        )

    async def request(self, method: str, path: str, parameters: Mapping[str, object]) -> str:
        try:
            return str((await self._client.raw_request_async(method, path, **parameters)).body)
        except (stripe.AuthenticationError, stripe.PermissionError):
            # Stripe's own message quotes part of the key.
            raise PaymentRefused("Stripe refused the node's key (POSTHOUSE_STRIPE_SECRET_KEY)") from None
        except (stripe.CardError, stripe.InvalidRequestError) as error:
            raise PaymentRefused(f"Stripe refused: {(error.user_message or '')[:300]}") from None
        except stripe.RateLimitError:
            raise Unavailable("Stripe is limiting the rate of this node's requests") from None
        except stripe.StripeError as error:
            raise Unavailable(f"Stripe gave no usable answer, with status {error.http_status}") from None
        except (AttributeError, TypeError):  # What the library makes of an error in a shape that it does not know.
            raise Unavailable("Stripe gave an unusable answer") from None

    def verify(self, body: bytes, signature: str, secret: str) -> None:
        try:
            stripe.WebhookSignature.verify_header(body.decode(), signature, secret, stripe.Webhook.DEFAULT_TOLERANCE)
        except (stripe.SignatureVerificationError, UnicodeError, TypeError):
            raise Invalid("the Stripe-Signature header is missing, wrong, or more than five minutes old") from None
