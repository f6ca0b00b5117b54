"""How the credits API spells an error."""

from posthouse.routes.http.envelopes import ErrorEnvelope
from posthouse.wire.codec import Shape, encode
from posthouse.wire.errors import Forbidden, Refusal


class GatewayError(Shape):
    code: str
    message: str


def _spell(refusal: Refusal) -> bytes:
    return encode(GatewayError("NOT_ALLOWED" if refusal.code == Forbidden.code else refusal.code, str(refusal)))


V1 = ErrorEnvelope(GatewayError, _spell)
