"""Signs each attempt as it is made, so that a late retry still passes a receiver's check of the time."""

import msgspec

from posthouse.actors.delivery.couriers import Courier, Parcel, Poster
from posthouse.wire.deliveries import Outcome
from posthouse.wire.webhooks import signature


class WebhookTarget(msgspec.Struct):
    url: str
    secret: str


def signed_headers(secret: str, parcel: Parcel) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "Lagrange-Event": parcel.event,
        "Lagrange-Delivery": parcel.id,
        "Lagrange-Signature": signature(secret, parcel.now_ms // 1000, parcel.body),
    }


class WorkspaceCourier(Courier[WebhookTarget]):
    kind = "workspace"
    target_type = WebhookTarget
    # Eight attempts in about a day.
    retry_delays_s = (10, 30, 90, 600, 3600, 6 * 3600, 16 * 3600)

    def __init__(self, poster: Poster) -> None:
        self._poster = poster

    async def send(self, target: WebhookTarget, parcel: Parcel) -> Outcome:
        return await self._poster.post(target.url, signed_headers(target.secret, parcel), parcel.body)
