"""Welcome credit, which each verified owner can claim once."""

from posthouse.actors.idempotency import RequestAttempt, idempotent
from posthouse.actors.ledger.accounts.account import Account
from posthouse.actors.ledger.accounts.funding import fund
from posthouse.runtime.actor import Actor, ActorMessage, handler
from posthouse.runtime.change import Change
from posthouse.storage.identity.addresses import Address
from posthouse.storage.identity.people import PEOPLE
from posthouse.storage.ledger.ledger import WELCOME_CLAIMS, WelcomeClaim
from posthouse.storage.reader import Reader
from posthouse.wire.ledger.accounts import AccountIdentity
from posthouse.wire.ledger.ledger import NotAllowed, PostingKind
from posthouse.wire.ledger.money import MAX_UC, UC_PER_CREDIT, Split


class WelcomeClaims(Actor):
    """Keyed by the owner's id. It takes one message at a time, so two agents of one owner cannot both be first."""

    kind = "welcome-claims"
    batch_limit = 1

    def __init__(self, key: str, db: Reader) -> None:
        super().__init__(key)
        self.db = db


class RegisterAgent(ActorMessage[AccountIdentity]):
    attempt: RequestAttempt
    address: Address


@handler
@idempotent
def register_agent(claims: WelcomeClaims, message: RegisterAgent, change: Change) -> AccountIdentity:
    address = message.address
    owner = PEOPLE.get(claims.db, address.owner_id)
    if owner is None or not owner.verified:
        raise NotAllowed("the agent's owner must verify their email address first")
    if WELCOME_CLAIMS.get(claims.db, owner.id) is None:
        change.write(WELCOME_CLAIMS.insert(WelcomeClaim(owner.id, address.id)))
        change.send(address.id, WelcomeAccount())
    return AccountIdentity(address.id, address.handle, owner.id)


class WelcomeAccount(ActorMessage[None]):
    pass


@handler
def welcome_account(account: Account, message: WelcomeAccount, change: Change) -> None:
    amount_uc = min(account.settings.welcome_credits * UC_PER_CREDIT, MAX_UC - account.totals.total_uc)
    fund(account, PostingKind.WELCOME, Split(welcome=amount_uc), change)
