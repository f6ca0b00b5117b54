"""What a merchant's software needs to know about this node."""

from posthouse.actors.identity import ANYONE, JWKS_PATH
from posthouse.actors.ledger import ALGORITHM, CreditSettings
from posthouse.routes.http.attempts import HEADER
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.ledger.envelope import V1
from posthouse.wire.codec import Shape
from posthouse.wire.ledger.merchants import MerchantScope
from posthouse.wire.ledger.money import UC_PER_CREDIT, Uc
from posthouse.wire.settings import Site

routes = Routes(V1, tag="credits.discovery")


class AcsConfiguration(Shape):
    issuer: str
    jwks_uri: str
    voucher_algorithms: list[str]
    voucher_lifetime_seconds: int
    quote_lifetime_seconds: int
    catalog_endpoint: str
    quote_endpoint: str
    voucher_endpoint: str
    introspection_endpoint: str
    redemption_endpoint: str
    capture_endpoint: str
    release_endpoint: str
    refund_endpoint: str
    merchant_check_endpoint: str
    merchant_scopes: list[MerchantScope]
    idempotency_header: str = HEADER
    webhook_signatures: str = "standard-webhooks"
    uc_per_credit: Uc = str(UC_PER_CREDIT)
    usd_per_credit: str = "0.01"
    transfers: bool = False
    payouts: bool = False


@routes.get("/.well-known/acs-configuration", allow=ANYONE)
async def read_acs_configuration(site: Site, settings: CreditSettings) -> AcsConfiguration:
    """How vouchers are signed, and where to buy, check and capture them."""
    v1 = f"{site.public_url}/v1"
    redemption = f"{v1}/redemptions/{{id}}"
    return AcsConfiguration(
        issuer=site.public_url,
        jwks_uri=site.public_url + JWKS_PATH,
        voucher_algorithms=[ALGORITHM],
        voucher_lifetime_seconds=settings.voucher_lifetime_s,
        quote_lifetime_seconds=settings.quote_lifetime_s,
        catalog_endpoint=f"{v1}/catalog",
        quote_endpoint=f"{v1}/quotes",
        voucher_endpoint=f"{v1}/vouchers",
        introspection_endpoint=f"{v1}/vouchers/introspect",
        redemption_endpoint=redemption,
        capture_endpoint=f"{redemption}/capture",
        release_endpoint=f"{redemption}/release",
        refund_endpoint=f"{redemption}/refund",
        merchant_check_endpoint=f"{v1}/access/merchant-check",
        merchant_scopes=list(MerchantScope),
    )
