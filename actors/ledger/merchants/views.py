"""Merchants' rows as the API shows them."""

from posthouse.actors.identity import AddressBook
from posthouse.actors.ledger.accounts.views import optional_timestamp
from posthouse.storage.ledger import ledger, merchants
from posthouse.storage.ledger.merchants import MerchantKey, MerchantRow, Offer
from posthouse.storage.reader import Db
from posthouse.wire.codec import timestamp
from posthouse.wire.ledger.merchants import (
    CHALLENGE_LABEL,
    DomainChallenge,
    MerchantKeyView,
    MerchantScope,
    MerchantView,
    OfferView,
    PayableView,
)
from posthouse.wire.ledger.money import Split


def verification(merchant: MerchantRow) -> DomainChallenge:
    return DomainChallenge(f"{CHALLENGE_LABEL}.{merchant.domain}", f"posthouse-verification={merchant.challenge}")


def merchant_view(merchant: MerchantRow, payable: Split) -> MerchantView:
    return MerchantView(
        id=merchant.id,
        name=merchant.name,
        domain=merchant.domain,
        status=merchant.status,
        verified=merchant.verified_ms is not None,
        verification=verification(merchant),
        owner_id=merchant.owner_id,
        payable=PayableView(str(payable.total), str(payable.granted), str(payable.paid)),
        created_at=timestamp(merchant.created_ms),
    )


def merchant_views(db: Db, owner_id: str | None) -> list[MerchantView]:
    """One person's merchants, or everyone's."""
    rows = merchants.everyone(db) if owner_id is None else merchants.owned_by(db, owner_id)
    return [merchant_view(row, ledger.payable(db, row.id)) for row in rows]


def offer_view(offer: Offer, merchant: MerchantRow, book: AddressBook) -> OfferView:
    return OfferView(
        id=offer.id,
        merchant_id=merchant.id,
        merchant_name=merchant.name,
        merchant_domain=merchant.domain,
        name=offer.name,
        description=offer.description,
        price_uc=str(offer.price_uc),
        active=offer.active,
        created_at=timestamp(offer.created_ms),
        address=offer.address_id and book.get(offer.address_id).handle,
        follow_ups=offer.follow_ups if offer.address_id else None,
        deadline_s=offer.deadline_s if offer.address_id else None,
    )


def key_view(key: MerchantKey) -> MerchantKeyView:
    scopes = [MerchantScope(scope) for scope in key.scopes.split()]
    return MerchantKeyView(
        key.id, key.prefix, key.label, scopes, timestamp(key.created_ms), optional_timestamp(key.revoked_ms)
    )
