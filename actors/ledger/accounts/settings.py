"""The operator's choices about credit."""

from typing import Annotated

from posthouse.wire.settings import Settings, about

_MONTH_S = 31 * 24 * 3600


class CreditSettings(Settings, frozen=True):
    welcome_credits: Annotated[
        int, about("Credits that each verified owner can claim once, for the node's own services.", ge=0, le=10**9)
    ] = 100
    quote_lifetime_s: Annotated[int, about("How long a quoted price stands.", ge=1, le=_MONTH_S)] = 300
    voucher_lifetime_s: Annotated[int, about("How long a merchant has to capture a voucher.", ge=1, le=_MONTH_S)] = 900

    def voucher_expiry_ms(self, now_ms: int) -> int:
        """A JWT counts in seconds, and a hold must end when its voucher does."""
        return (now_ms // 1000 + self.voucher_lifetime_s) * 1000
