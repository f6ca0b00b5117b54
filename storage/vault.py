"""The secret store: encrypts what must be used again, under a key that is kept outside the database."""

import hashlib
import os
from functools import cache

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEY_BYTES = 32
_NONCE_BYTES = 12


class Vault:
    def __init__(self, key: bytes) -> None:
        self._key = key
        self._cipher = AESGCM(_subkey(key, "seal"))

    def seal(self, secret: bytes, owner: str) -> bytes:
        """`owner` names the row that holds the result, so that it opens nowhere else."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, secret, owner.encode())

    def unseal(self, sealed: bytes, owner: str) -> bytes:
        return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], owner.encode())

    def mac(self, purpose: str, data: bytes, size: int = 16) -> bytes:
        """A digest that only this node can compute, different for each purpose."""
        keyed = _keyed_hash(self._key, purpose, size).copy()
        keyed.update(data)
        return keyed.digest()


@cache
def _keyed_hash(key: bytes, purpose: str, size: int) -> hashlib.blake2b:
    return hashlib.blake2b(key=_subkey(key, purpose), digest_size=size)


def _subkey(key: bytes, purpose: str) -> bytes:
    return hashlib.blake2b(purpose.encode(), key=key, digest_size=KEY_BYTES).digest()
