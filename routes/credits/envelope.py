"""How the credits API spells an error."""

from posthouse.routes.http.envelopes import Envelope
from posthouse.wire.codec import Shape, encode


class GatewayError(Shape):
    code: str
    message: str


V1 = Envelope(GatewayError, lambda refusal: encode(GatewayError(refusal.code, str(refusal))))
