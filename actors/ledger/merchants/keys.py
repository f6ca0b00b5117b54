"""A merchant's `asm_` keys: hashed, scoped and revocable."""

from math import inf

import msgspec

from posthouse.actors.idempotency import RequestAttempt, idempotent_for_a_month
from posthouse.actors.identity import CredentialSource
from posthouse.actors.ledger.merchants.merchant import Merchant
from posthouse.actors.ledger.merchants.views import key_view
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.ledger import merchants
from posthouse.storage.ledger.merchants import MERCHANT_KEYS, MerchantKey
from posthouse.storage.reader import Reader
from posthouse.wire.errors import NotFound, Unauthenticated
from posthouse.wire.identity.principals import Principal, Via
from posthouse.wire.ids import new_id, new_token, token_hash
from posthouse.wire.ledger.merchants import KEY_PREFIX, IssuedMerchantKey, MerchantScope

_SHOWN_CHARACTERS = 10


class IssueMerchantKey(ActorMessage[IssuedMerchantKey]):
    attempt: RequestAttempt
    scopes: list[MerchantScope]
    label: str


@handler
@idempotent_for_a_month
def issue_merchant_key(merchant: Merchant, message: IssueMerchantKey, change: Change) -> IssuedMerchantKey:
    token = new_token(KEY_PREFIX)
    key = MerchantKey(
        id=new_id("key"),
        merchant_id=merchant.key,
        token_hash=token_hash(token),
        prefix=token[:_SHOWN_CHARACTERS],
        label=message.label.strip(),
        scopes=" ".join(dict.fromkeys(message.scopes)),
        created_ms=change.now_ms,
    )
    change.write(MERCHANT_KEYS.insert(key))
    return IssuedMerchantKey(**msgspec.structs.asdict(key_view(key)), key=token)


class RevokeMerchantKey(ActorMessage[None]):
    attempt: RequestAttempt
    key_id: str


@handler
@idempotent_for_a_month
def revoke_merchant_key(merchant: Merchant, message: RevokeMerchantKey, change: Change) -> None:
    key = MERCHANT_KEYS.get(merchant.db, message.key_id)
    if key is None or key.merchant_id != merchant.key:
        raise NotFound("no such key")
    key.revoked_ms = key.revoked_ms or change.now_ms
    change.write(MERCHANT_KEYS.update(key, "revoked_ms"))


class MerchantKeys(CredentialSource):
    via = Via.MERCHANT_KEY

    def __init__(self, db: Reader) -> None:
        self._db = db

    def recognises(self, token: str) -> bool:
        return token.startswith(KEY_PREFIX)

    async def identify(self, token: str, workspace_slug: str) -> tuple[Principal, float]:
        key = merchants.live_key(self._db, token_hash(token))
        if key is None:
            raise Unauthenticated("this merchant key is unknown or has been revoked")
        return Principal(self.via, key.id, merchant_id=key.merchant_id, scopes=frozenset(key.scopes.split())), inf

    def is_current(self, caller: Principal) -> bool:
        key = MERCHANT_KEYS.get(self._db, caller.credential_id or "")
        return key is not None and key.revoked_ms is None
