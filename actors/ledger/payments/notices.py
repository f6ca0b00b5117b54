"""What an account has the notifications subject say about a top-up."""

from posthouse.actors.ledger.accounts.account import Account
from posthouse.runtime.actor import ActorMessage
from posthouse.runtime.change import Change
from posthouse.wire.settings import Site

CREDITS_PAGE = "/app/credits"


def page_of(site: Site, top_up_id: str) -> str:
    return f"{site.public_url}{CREDITS_PAGE}?topUp={top_up_id}"


def tell_owner(account: Account, top_up_id: str, title: str, text: str, change: Change) -> None:
    change.send(account.address.owner_id, TellPayer(top_up_id, title, text))


def record_step(account: Account, step: str, change: Change) -> None:
    """The whole workspace reads the log, so `step` holds no amount."""
    change.send(account.address.owner_id, RecordTopUpStep(account.key, step))


class TellPayer(ActorMessage[None]):
    top_up_id: str
    title: str
    text: str


class RecordTopUpStep(ActorMessage[None]):
    account_id: str
    step: str
