"""The public halves of the node's signing keys."""

from posthouse.actors.identity import ANYONE, JWKS_PATH, OAUTH_JWKS_PATH, KeySet, Purpose, SigningKeys
from posthouse.routes.http.endpoints import Routes
from posthouse.routes.http.envelopes import API

routes = Routes(API, tag="keys")


@routes.get(JWKS_PATH, allow=ANYONE)
async def jwks(keys: SigningKeys) -> KeySet:
    """The keys that verify vouchers and agent cards."""
    return keys.key_set(Purpose.VOUCHER, Purpose.CARD)


@routes.get(OAUTH_JWKS_PATH, allow=ANYONE)
async def oauth_jwks(keys: SigningKeys) -> KeySet:
    """The keys that verify access tokens and ID tokens."""
    return keys.key_set(Purpose.OAUTH)
