"""Stored, ordered and retried deliveries to the outside world: webhooks, push notifications and mail."""

from posthouse.actors.delivery.couriers import Courier, Parcel, Poster, Target
from posthouse.actors.delivery.deliveries import Deliveries
from posthouse.actors.delivery.endpoint import check_enabled
from posthouse.actors.delivery.mail import Emails, MailCourier
from posthouse.actors.delivery.signatures import signed_headers

__all__ = [
    "Courier",
    "Deliveries",
    "Emails",
    "MailCourier",
    "Parcel",
    "Poster",
    "Target",
    "check_enabled",
    "signed_headers",
]
