"""The node's ES256 keys: one for each purpose, so that nothing signed for one passes for another."""

import os
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.runtime.clock import Clock
from posthouse.storage.cache import SIGNING_KEYS, Cache, RowChanges
from posthouse.storage.identity import signing
from posthouse.storage.identity.signing import SEEDS, Seed
from posthouse.storage.reader import Reader
from posthouse.storage.vault import Vault
from posthouse.wire.codec import Shape

JWKS_PATH = "/.well-known/jwks.json"
OAUTH_JWKS_PATH = "/oauth/jwks"
KEY_RING = "node"
# Nothing that is signed may live longer than this, or a rotation would void it.
RETIRED_KEY_LIFETIME_MS = 31 * 24 * 3600 * 1000


class Purpose(StrEnum):
    VOUCHER = "voucher"
    CARD = "card"
    OAUTH = "oauth"


class SigningKey(NamedTuple):
    kid: str
    private: ec.EllipticCurvePrivateKey


class KeySet(Shape):
    keys: list[dict[str, str]]


class SigningKeys:
    def __init__(self, db: Reader, changes: RowChanges, vault: Vault, clock: Clock) -> None:
        self._vault, self._clock = vault, clock
        self._key = cache(self._derive)
        self._seeds: Cache[str, list[Seed]] = Cache(changes, lambda _: signing.newest_first(db))

    @property
    def seeds(self) -> list[Seed]:
        """Newest first."""
        return self._seeds[SIGNING_KEYS]

    def current(self, purpose: Purpose) -> SigningKey:
        return self._key(purpose, self.seeds[0].seed)

    def public_key(self, purpose: Purpose, kid: str) -> ec.EllipticCurvePublicKey | None:
        return next((key.private.public_key() for key in self._valid(purpose) if key.kid == kid), None)

    def key_set(self, *purposes: Purpose) -> KeySet:
        return KeySet(
            [
                {
                    **ECAlgorithm.to_jwk(key.private.public_key(), as_dict=True),
                    "kid": key.kid,
                    "alg": "ES256",
                    "use": "sig",
                }
                for purpose in purposes
                for key in self._valid(purpose)
            ]
        )

    def _valid(self, purpose: Purpose) -> list[SigningKey]:
        oldest_ms = self._clock.now_ms() - RETIRED_KEY_LIFETIME_MS
        return [self._key(purpose, s.seed) for s in self.seeds if s.retired_ms is None or s.retired_ms > oldest_ms]

    def _derive(self, purpose: Purpose, seed: bytes) -> SigningKey:
        curve = ec.SECP256R1()
        # Far more bits than the order has, so that reducing them leaves no bias.
        scalar = int.from_bytes(self._vault.mac(f"{purpose} key", seed, 64)) % (curve.group_order - 1) + 1
        kid = f"{purpose}-{self._vault.mac('kid', seed, 8).hex()}"
        return SigningKey(kid, ec.derive_private_key(scalar, curve))


class KeyRing(Actor):
    kind = "keys"
    batch_limit = 1

    def __init__(self, key: str, keys: SigningKeys) -> None:
        super().__init__(key)
        self.keys = keys


class RotateKeys(ActorMessage[None]):
    """With `revoke`, what the earlier keys signed stops being valid at once."""

    revoke: bool = False


@handler
def rotate_keys(ring: KeyRing, message: RotateKeys, change: Change) -> None:
    newest = ring.keys.seeds[0]
    change.write(SEEDS.insert(Seed(newest.generation + 1, os.urandom(32))))
    change.write(SEEDS.update(Seed(newest.generation, newest.seed, change.now_ms), "retired_ms"))
    if message.revoke:
        change.write(*[SEEDS.delete(seed.generation) for seed in ring.keys.seeds])
