"""The signature that workspace webhooks and wakes share."""

from posthouse.actors.delivery.couriers import Parcel
from posthouse.wire.notifications.webhooks import signature


def signed_headers(secret: str, parcel: Parcel) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "Lagrange-Event": parcel.event,
        "Lagrange-Delivery": parcel.id,
        "Lagrange-Signature": signature(secret, parcel.now_ms // 1000, parcel.body),
    }
