"""Vouchers: a hold, signed so that its merchant can check it offline."""

import jwt
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm
from jwt.utils import der_to_raw_signature

from posthouse.actors.identity import Purpose, SigningKeys
from posthouse.actors.ledger.accounts.buying import VoucherTerms
from posthouse.wire.codec import encode
from posthouse.wire.settings import Site

ALGORITHM = "ES256"


class _Repeatable(ECAlgorithm):
    """RFC 6979, so that a retry gets the very same voucher without the node having stored it."""

    def sign(self, msg: bytes, key: ec.EllipticCurvePrivateKey) -> bytes:
        return der_to_raw_signature(key.sign(msg, ec.ECDSA(hashes.SHA256(), deterministic_signing=True)), key.curve)


class Vouchers:
    def __init__(self, keys: SigningKeys, site: Site) -> None:
        self._keys, self._issuer = keys, site.public_url
        self._jws = jwt.PyJWS(algorithms=[])
        self._jws.register_algorithm(ALGORITHM, _Repeatable(ECAlgorithm.SHA256))

    def sign(self, terms: VoucherTerms) -> str:
        assert terms.is_issued
        claims = {
            "iss": self._issuer,
            "aud": terms.merchant_id,
            "sub": terms.agent_id,
            "jti": terms.redemption_id,
            "offerId": terms.offer_id,
            "amountUc": str(terms.amount_uc),
            "iat": terms.issued_s,
            "exp": terms.expires_s,
        }
        key = self._keys.current(Purpose.VOUCHER)
        return self._jws.encode(
            encode(claims), jwt.Key.load(key.private, ALGORITHM, jws=self._jws), headers={"kid": key.kid}
        )

    def redemption_id(self, voucher: str) -> str | None:
        """None unless this node signed it as a voucher. Whether it is still good is for its hold to say."""
        try:
            key = self._keys.public_key(Purpose.VOUCHER, jwt.get_unverified_header(voucher).get("kid", ""))
            if key is None:
                return None
            claims = jwt.decode(
                voucher,
                jwt.Key.load(key, ALGORITHM),
                options={"verify_aud": False, "verify_exp": False, "verify_iat": False},
            )
        except jwt.InvalidTokenError:
            return None
        return str(claims["jti"])
