"""Credit that the node issues and takes back: welcome credit, grants and the monthly allowance."""

import msgspec

from posthouse.actors.credits.account import Account
from posthouse.actors.credits.policy import BY_NODE, BY_OPERATOR, adopt
from posthouse.actors.idempotency import Attempt, idempotent
from posthouse.actors.identity.directory import Directory
from posthouse.runtime.actor import Message, handler
from posthouse.runtime.change import Change
from posthouse.storage.addresses import Address
from posthouse.storage.credits.ledger import WELCOME_CLAIMS, WelcomeClaim
from posthouse.storage.people import PEOPLE
from posthouse.wire.credits.accounts import Balance, Identity
from posthouse.wire.credits.ledger import Entry, InsufficientFunds, NotAllowed, next_month_start
from posthouse.wire.credits.money import MAX_UC, UC_PER_CREDIT, Split, bounded, in_credits

ALLOWANCE_TIMER = "allowance"
# An account runs low at this fraction of what it had when it was last funded.
LOW_DIVISOR = 10


def fund(account: Account, entry: Entry, amount: Split, change: Change, top_up_id: str | None = None) -> None:
    bounded(account.totals.total_uc + amount.total, "the balance with amountUc")
    if any(amount):
        account.post(change, entry, amount, top_up_id=top_up_id)
        account.totals.low_mark_uc = account.totals.funds_uc // LOW_DIVISOR
        for observer in account.observers:
            observer.funded(account, change)


class GrantCredit(Message[Balance]):
    attempt: Attempt
    amount_uc: int


@handler
@idempotent
def grant_credit(account: Account, message: GrantCredit, change: Change) -> Balance:
    fund(account, Entry.GRANT, Split(granted=message.amount_uc), change)
    return account.balance(change.now_ms)


class RevokeCredit(Message[Balance]):
    attempt: Attempt
    amount_uc: int


@handler
@idempotent
def revoke_credit(account: Account, message: RevokeCredit, change: Change) -> Balance:
    if message.amount_uc > account.totals.granted_uc:
        raise InsufficientFunds(f"only {in_credits(account.totals.granted_uc)} granted credits are not spent or held")
    account.post(change, Entry.REVOKE, Split(granted=message.amount_uc))
    return account.balance(change.now_ms)


class SetAllowance(Message[Balance]):
    amount_uc: int


@handler
def set_allowance(account: Account, message: SetAllowance, change: Change) -> Balance:
    if message.amount_uc != account.policy.allowance_uc:  # So that a retry does not refill again.
        _adopt_allowance(account, message.amount_uc, BY_OPERATOR, change)
    return account.balance(change.now_ms)


def _adopt_allowance(account: Account, amount_uc: int, made_by: str, change: Change) -> None:
    policy = msgspec.structs.replace(account.policy, allowance_uc=amount_uc)
    adopt(account, policy, made_by, {"monthlyAllowanceUc": str(amount_uc)}, change)
    refill_allowance(account, RefillAllowance(), change)


class RefillAllowance(Message[None]):
    pass


@handler
def refill_allowance(account: Account, message: RefillAllowance, change: Change) -> None:
    """Tops granted credit up to the allowance. What was not spent does not pile up."""
    totals = account.totals
    if not account.policy.allowance_uc:
        change.cancel_timer(ALLOWANCE_TIMER)
        return
    missing_uc = max(0, account.policy.allowance_uc - totals.granted_uc - totals.held_granted_uc)
    fund(account, Entry.ALLOWANCE, Split(granted=min(missing_uc, MAX_UC - totals.total_uc)), change)
    change.set_timer(ALLOWANCE_TIMER, next_month_start(change.now_ms), RefillAllowance())


class RegisterAgent(Message[Identity]):
    """For the directory, which takes one message at a time: two agents of one owner cannot both be first."""

    attempt: Attempt
    address: Address


@handler
@idempotent
def register_agent(directory: Directory, message: RegisterAgent, change: Change) -> Identity:
    address = message.address
    owner = PEOPLE.get(directory.db, address.owner_id)
    if owner is None or not owner.verified:
        raise NotAllowed("the agent's owner must verify their email address first")
    if WELCOME_CLAIMS.get(directory.db, owner.id) is None:
        change.write(WELCOME_CLAIMS.insert(WelcomeClaim(owner.id, address.id)))
        change.send(address.id, WelcomeAccount())
    return Identity(address.id, address.handle, owner.id)


class WelcomeAccount(Message[None]):
    pass


@handler
def welcome_account(account: Account, message: WelcomeAccount, change: Change) -> None:
    amount_uc = min(account.settings.welcome_credits * UC_PER_CREDIT, MAX_UC - account.totals.total_uc)
    fund(account, Entry.WELCOME, Split(welcome=amount_uc), change)


class CloseAccount(Message[None]):
    """The address has been deleted, so what the node issued goes back."""


@handler
def close_account(account: Account, message: CloseAccount, change: Change) -> None:
    _adopt_allowance(account, 0, BY_NODE, change)
    account.post(change, Entry.REVOKE, account.totals.available._replace(paid=0))
