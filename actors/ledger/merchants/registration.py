"""A merchant's status: registered, verified, suspended, handed over, and paid."""

import re
import secrets

from posthouse.actors.idempotency import RequestAttempt, idempotent
from posthouse.actors.ledger.merchants.merchant import Merchant, ReviewPrices, shown_name
from posthouse.actors.ledger.merchants.views import merchant_view, verification
from posthouse.runtime.actor import ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity.people import PEOPLE
from posthouse.storage.ledger import ledger, merchants
from posthouse.storage.ledger.ledger import POSTINGS, Posting
from posthouse.storage.ledger.merchants import MERCHANTS, MerchantRow
from posthouse.wire.errors import Conflict, Invalid
from posthouse.wire.ledger.ledger import InsufficientFunds, NotAllowed, PostingKind
from posthouse.wire.ledger.merchants import MerchantView, new_domain
from posthouse.wire.ledger.money import Split, in_credits

MAX_MERCHANTS_AN_OWNER = 100
# The ledger holds ids, and no text.
_REFERENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/-]{0,99}")


class DomainNotVerified(Conflict):
    code = "DOMAIN_NOT_VERIFIED"


class RegisterMerchant(ActorMessage[MerchantView]):
    attempt: RequestAttempt
    owner_id: str
    name: str
    domain: str


@handler
@idempotent
def register_merchant(merchant: Merchant, message: RegisterMerchant, change: Change) -> MerchantView:
    name, domain = shown_name(message.name), new_domain(message.domain)
    owner = PEOPLE.get(merchant.db, message.owner_id)
    if owner is None or not owner.verified:
        raise NotAllowed("verify your email address before you register a merchant")
    if len(merchants.owned_by(merchant.db, owner.id)) >= MAX_MERCHANTS_AN_OWNER:
        raise Conflict(f"a person can own at most {MAX_MERCHANTS_AN_OWNER} merchants")
    row = MerchantRow(merchant.key, owner.id, name, domain, secrets.token_hex(16), change.now_ms)
    change.write(MERCHANTS.insert(row), ledger.open_payable(row.id))
    return merchant_view(row, Split())


class VerifyMerchant(ActorMessage[MerchantView]):
    attempt: RequestAttempt
    # What DNS has under the challenge's name. None when the operator vouches.
    txt_records: list[str] | None


@handler
@idempotent
def verify_merchant(merchant: Merchant, message: VerifyMerchant, change: Change) -> MerchantView:
    row = merchant.read()
    if row.verified_ms is None:
        wanted = verification(row)
        if message.txt_records is not None and wanted.value not in message.txt_records:
            raise DomainNotVerified(f"{wanted.name} has no TXT record that reads {wanted.value}; DNS can take a while")
        row.verified_ms = change.now_ms
    return merchant.save(row, "verified_ms", change)


class SuspendMerchant(ActorMessage[MerchantView]):
    suspended: bool


@handler
def suspend_merchant(merchant: Merchant, message: SuspendMerchant, change: Change) -> MerchantView:
    row = merchant.read()
    row.suspended = message.suspended
    return merchant.save(row, "suspended", change)


class HandOverMerchant(ActorMessage[MerchantView]):
    owner_id: str


@handler
def hand_over_merchant(merchant: Merchant, message: HandOverMerchant, change: Change) -> MerchantView:
    row = merchant.read()
    row.owner_id = message.owner_id
    change.send(row.id, ReviewPrices())
    return merchant.save(row, "owner_id", change)


class RecordSettlement(ActorMessage[MerchantView]):
    """The operator has paid the merchant elsewhere."""

    attempt: RequestAttempt
    amount: Split
    reference: str


@handler
@idempotent
def record_settlement(merchant: Merchant, message: RecordSettlement, change: Change) -> MerchantView:
    row, payable = merchant.read(), ledger.payable(merchant.db, merchant.key)
    if not _REFERENCE.fullmatch(message.reference):
        raise Invalid("a reference has up to 100 letters, digits and . _ : / -, and starts with a letter or digit")
    left = payable.minus(message.amount)
    if min(left) < 0:
        raise InsufficientFunds(
            f"the merchant is owed {in_credits(payable.paid)} paid and {in_credits(payable.granted)} granted credits"
        )
    posting = Posting(None, PostingKind.SETTLEMENT, None, row.id, message.reference, *message.amount, change.now_ms)
    change.write(POSTINGS.insert(posting), ledger.add_to_payable(row.id, Split().minus(message.amount)))
    return merchant_view(row, left)
