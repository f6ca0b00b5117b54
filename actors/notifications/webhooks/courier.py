"""Signs each attempt as it is made, so that a late retry still passes a receiver's check of the time."""

import msgspec

from posthouse.actors.delivery import Courier, Parcel, Poster, signed_headers
from posthouse.wire.delivery import DeliveryOutcome


class WebhookTarget(msgspec.Struct):
    url: str
    secret: str


class WorkspaceCourier(Courier[WebhookTarget]):
    kind = "workspace"
    target_type = WebhookTarget
    # Eight attempts in about a day.
    retry_delays_s = (10, 30, 90, 600, 3600, 6 * 3600, 16 * 3600)

    def __init__(self, poster: Poster) -> None:
        self._poster = poster

    async def send(self, target: WebhookTarget, parcel: Parcel) -> DeliveryOutcome:
        return await self._poster.post(target.url, signed_headers(target.secret, parcel), parcel.body)
