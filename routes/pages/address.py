"""An address's public page."""

from quart import Response

from posthouse.actors.dispatch import Registry
from posthouse.actors.identity import Accounts, Signup
from posthouse.routes.pages.rendering import Pages
from posthouse.storage.identity.addresses import Address
from posthouse.storage.ledger.avatars import Avatars
from posthouse.wire.a2a.metadata import PAYMENT
from posthouse.wire.identity.principals import Principal, Via
from posthouse.wire.ledger.money import in_credits, in_dollars


class AddressPage:
    def __init__(self, pages: Pages, registry: Registry, accounts: Accounts, avatars: Avatars) -> None:
        self._pages, self._registry, self._accounts, self._avatars = pages, registry, accounts, avatars

    async def render(self, address: Address, caller: Principal) -> Response:
        profile = await self._registry.look_up(address, caller)
        price_uc = int(profile.price_uc or 0) if profile else 0
        return await self._pages.render(
            "address.html",
            handle=address.handle,
            profile=profile,
            avatar=self._avatars.picture(address.id) and f"/v1/agents/{address.id}/avatar",
            price=price_uc and {"uc": price_uc, "credits": in_credits(price_uc), "dollars": in_dollars(price_uc)},
            payment_key=PAYMENT,
            is_signed_in=caller.via is Via.SESSION,
            may_sign_up=self._accounts.signup is Signup.OPEN,
        )
