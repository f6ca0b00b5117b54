"""Signs cards: a JWS over the RFC 8785 form, with the payload left out."""

import json
from functools import lru_cache

import rfc8785
from jwt import Key, api_jws
from msgspec import structs

from posthouse.actors.identity.signing import JWKS_PATH, Purpose, SigningKeys
from posthouse.wire.a2a.cards import Card, Signature
from posthouse.wire.a2a.v03.cards import for_both_versions
from posthouse.wire.codec import encode
from posthouse.wire.settings import Site

REMEMBERED_CARDS = 128


class CardSigner:
    def __init__(self, keys: SigningKeys, site: Site) -> None:
        self._keys, self._keys_url = keys, site.public_url + JWKS_PATH
        self._signatures = lru_cache(REMEMBERED_CARDS)(self._sign)

    def signed(self, card: Card) -> Card:
        return structs.replace(card, signatures=self._signatures(encode(card), self._keys.current(Purpose.CARD).kid))

    def signed_for_both_versions(self, card: Card) -> bytes:
        """Signed twice, because the official verifiers drop the fields of 0.3 before they check, and others do not."""
        fields, kid = for_both_versions(card), self._keys.current(Purpose.CARD).kid
        signatures = self._signatures(encode(card), kid) + self._signatures(encode(fields), kid)
        return encode({**fields, "signatures": signatures} if signatures else fields)

    def _sign(self, card: bytes, kid: str) -> list[Signature]:
        key = self._keys.current(Purpose.CARD)
        try:
            # Verifiers hold every number as a double.
            payload = rfc8785.dumps(_without_empties(json.loads(card, parse_int=float)))
        except (
            ValueError,
            RecursionError,
        ):  # An extension's parameters hold what has no canonical form, such as 1e999.
            return []
        headers = {"typ": "JOSE", "kid": kid, "jku": self._keys_url}
        protected, _, signature = api_jws.encode(payload, Key.load(key.private, "ES256"), headers=headers).split(".")
        return [Signature(protected, signature)]


Json = dict[str, "Json"] | list["Json"] | str | float | bool | None


def _without_empties(value: Json) -> Json:
    """The official verifiers drop nulls and empty strings, lists and objects, at every depth."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_empties(item)) is not None} or None
    if isinstance(value, list):
        return [kept for item in value if (kept := _without_empties(item)) is not None] or None
    return None if value == "" else value
