"""The card that an address shows: its agent's own, with the node as the way in."""

from msgspec import Raw

from posthouse.actors.access.addresses import AddressAccess
from posthouse.storage.addresses import Address
from posthouse.wire.a2a.cards import Capabilities, Card, Interface, Skill
from posthouse.wire.codec import decode, encode
from posthouse.wire.identity import Access, Principal
from posthouse.wire.settings import Site

_BEARER = {"bearer": Raw(encode({"httpAuthSecurityScheme": {"scheme": "Bearer"}}))}
_NEEDS_BEARER = [{"schemes": Raw(encode({"bearer": {"list": []}}))}]


class Cards:
    def __init__(self, site: Site, access: AddressAccess) -> None:
        self._site, self._access = site, access

    def card(self, address: Address, caller: Principal) -> Card:
        """Outsiders learn from a workspace's own address only how to authenticate to it."""
        own = Card()
        if self._access.may_see_details(caller, address):
            own = decode(address.card, Card) if address.card else own
            own.name = address.display_name or own.name
            own.description = address.description or own.description
        is_public = address.access is Access.PUBLIC
        return Card(
            name=own.name or address.handle,
            description=own.description or f"@{address.handle} on Posthouse",
            version=own.version or "1",
            supported_interfaces=[Interface(f"{self._site.address_url(address.handle)}/rpc", "JSONRPC", "1.0")],
            capabilities=Capabilities(streaming=True, extensions=own.capabilities.extensions),
            default_input_modes=own.default_input_modes or ["text/plain"],
            default_output_modes=own.default_output_modes or ["text/plain"],
            skills=own.skills or [Skill("message", "Message", f"Send a message to @{address.handle}", ["message"])],
            provider=own.provider,
            security_schemes={} if is_public else _BEARER,
            security_requirements=[] if is_public else _NEEDS_BEARER,
        )
