"""Stops a message that endpoints pass round in a circle, on one node or across several.

Each address marks the requests to its endpoint. Nodes pass a request's metadata on, so the mark comes back.
"""

from msgspec import Raw

from posthouse.actors.tasks import AddressCall, TaskObserver
from posthouse.storage.vault import Vault
from posthouse.wire.a2a.types import SendRequest
from posthouse.wire.codec import decode, encode
from posthouse.wire.errors import Invalid

HOPS = "urn:posthouse:hops:v1"
MAX_HOPS = 16


class Hops(TaskObserver):
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def check(self, call: AddressCall, request: SendRequest) -> None:
        if HOPS not in request.metadata:
            return
        marks = _marks(request)
        if self._mark_of(call.address.id) in marks:
            raise Invalid(f"this message has passed @{call.address.handle} before: its endpoint leads back to it")
        if len(marks) >= MAX_HOPS:
            raise Invalid(f"this message has passed {MAX_HOPS} endpoints, which is the limit")

    def mark(self, request: SendRequest, address_id: str) -> None:
        request.metadata = request.metadata | {HOPS: Raw(encode([*_marks(request), self._mark_of(address_id)]))}

    def _mark_of(self, address_id: str) -> str:
        return self._vault.mac("hop", address_id.encode(), 8).hex()


def _marks(request: SendRequest) -> list[str]:
    try:
        return decode(request.metadata.get(HOPS, b"[]"), list[str])
    except Invalid:
        raise Invalid(f"the metadata {HOPS} must be a list of strings") from None
